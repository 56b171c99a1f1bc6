import type { Maybe } from '../../core/limiter/check.js';
import { eachLimitHeader } from '../answers/limit-headers.js';
import { refusal, type Stop } from '../answers/refusal.js';
import { makeReady } from '../gate/turned-away.js';
import type { Passage } from '../guard/passage.js';
import { limitEvent } from '../limits/report.js';
import type { SpillwayRuntime } from '../runtime.js';
import { CacheRung } from './cache-rung.js';
import { DeferRung } from './defer-rung.js';

/** The best answer still to be had: cached, lite, deferred or refused. `true` means that a handler runs. */
export class Ladder {
  private readonly cache: CacheRung;
  private readonly defer: DeferRung;

  constructor(private readonly runtime: SpillwayRuntime) {
    this.cache = new CacheRung(runtime);
    this.defer = new DeferRung(runtime);
  }

  climb(passage: Passage): Maybe<boolean> {
    const { route, stop, exchange } = passage;
    // Its client left while it waited, so nobody wants its answer.
    if (exchange.closed) return false;
    if (!route.hasRung) return true;

    const lite =
      route.degrade && (stop !== undefined || this.runtime.features.servesLite(route.degrade.feature));
    const answered = route.cache && this.cache.consult(passage, route.cache, !stop && !lite);
    const below = (done: boolean | undefined) => !done && this.belowCache(passage, lite === true);
    return answered instanceof Promise ? answered.then(below) : below(answered);
  }

  refuse(passage: Passage, stop: Stop, note?: string): false {
    const answer = refusal(stop, {}, note);
    if (note === undefined) this.teachGate(passage, stop);
    return passage.answer(answer, 'refused', stop.cause);
  }

  private belowCache(passage: Passage, lite: boolean): Maybe<boolean> {
    const { route, stop, responder } = passage;
    if (stop && !lite) {
      if (!route.defer) return this.refuse(passage, stop);
      return this.defer.defer(passage, route.defer, stop, (why) =>
        this.refuse(passage, stop, `It was not deferred, because ${why}.`),
      );
    }
    const run = () => {
      if (!lite) return true;
      passage.note('lite', stop?.cause ?? 'feature');
      responder.setHeader('spillway-degraded', 'lite');
      return true;
    };
    const claimed = route.defer ? this.defer.claim(passage, route.defer) : true;
    return claimed instanceof Promise ? claimed.then((runs) => runs && run()) : claimed && run();
  }

  /** Lets the gate repeat a refusal that the same address is sure to get again on this route. */
  private teachGate({ route, exchange, req, readings, visit }: Passage, stop: Stop): void {
    const { routes, gate, options } = this.runtime;
    const { reading } = stop;
    if (reading === undefined || route.ambiguous || routes.lists.allow.keys.size > 0) return;
    const { limit, rule, strict } = reading.check.meter;
    const fixed =
      limit.rules !== undefined && typeof limit.cost === 'number' && limit.keys.every((key) => !key);
    const certain = stop.cause === 'lockout' || (stop.cause === 'limit' && rule.algorithm.predictable);
    if (limit.dimension !== 'ip' || !fixed || !certain || (route.hasRung && !strict)) return;
    // An app that sets `req.ip` itself may take it from a header that the gate does not compare.
    const { ip = '', headers, socket } = req;
    if (
      Object.hasOwn(req, 'ip') ||
      !(ip === socket?.remoteAddress || headers['x-forwarded-for']?.includes(ip))
    )
      return;

    gate.turnedAway.remember(route, exchange.req, reading.retryAfterMs! - 2, () => {
      const limitHeaders: Record<string, string> = {};
      // Only what is true of the address: other limits' readings may be of one user behind it.
      const own = readings.filter(({ check }) => check.meter.limit === limit);
      eachLimitHeader(options.headers, own, (name, value) => (limitHeaders[name] = value));
      return makeReady(refusal(stop, limitHeaders), stop.cause, limitEvent(visit, reading));
    });
  }
}
