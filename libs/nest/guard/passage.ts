import { performance } from 'node:perf_hooks';
import type { RequestEvent, Rung } from '../../core/events/event-map.js';
import type { Maybe } from '../../core/limiter/check.js';
import type { Answer } from '../answers/answer.js';
import type { Stop } from '../answers/refusal.js';
import type { Exchange } from '../gate/exchange.js';
import type { RouteCheck, RouteReading } from '../limits/plan.js';
import type { Visit } from '../limits/visit.js';
import type { FrameworkRequest, Responder } from '../platform/platform.js';
import type { Route } from '../routes/route.js';

const NONE: readonly never[] = [];
/** A first wait shorter than this leaves the next one its full deadline, which spares a timer. */
const NEGLIGIBLE_WAIT_MS = 5;

/** One HTTP request's way through the guards and the ladder. */
export class Passage {
  /** Set once it cannot run as usual, and is on its way to a rung. */
  stop: Stop | undefined;
  /** The limits that a stopped request has not been charged for. */
  owed: readonly RouteCheck[] = NONE;
  /** How its limits stand, for the headers. */
  readings: readonly RouteReading[] = NONE;
  /** The app's guards have let it through, or there are none. */
  cleared = false;
  /** Lets the same caller's next over-limit request meet the guards. */
  endProbation: (() => void) | undefined;
  private waitedMs = 0;

  constructor(
    private readonly checkpoint: { afterGuards(passage: Passage): Maybe<boolean> },
    readonly exchange: Exchange,
    readonly route: Route,
    readonly visit: Visit,
    readonly req: FrameworkRequest,
    readonly responder: Responder,
  ) {}

  afterGuards(): Maybe<boolean> {
    return this.checkpoint.afterGuards(this);
  }

  /** What is left of `deadlineMs` after this request's earlier waits for Redis, if that is much less. */
  redisTimeLeft(deadlineMs: number): number | undefined {
    return this.waitedMs < NEGLIGIBLE_WAIT_MS ? undefined : Math.max(1, deadlineMs - this.waitedMs);
  }

  /** Counts only the time that this process stood idle: the rest was not Redis's doing. */
  timed<T>(answer: Promise<T>): Promise<T> {
    const idleMs = performance.nodeTiming.idleTime;
    return answer.finally(() => (this.waitedMs += performance.nodeTiming.idleTime - idleMs));
  }

  note(rung: Rung, cause: RequestEvent['cause']): void {
    this.exchange.rung = rung;
    this.exchange.cause = cause;
  }

  /** Answers in place of the handler. */
  answer(answer: Answer, rung: Rung, cause: RequestEvent['cause']): false {
    this.note(rung, cause);
    this.responder.send(answer);
    return false;
  }

  /**
   * Calls back when the handler has answered. A client that leaves does not stop the handler, so then
   * it waits for the handler, for `maxMs` at most.
   */
  whenHandled(maxMs: number, then: () => void): void {
    this.exchange.onClose(() => {
      if (this.responder.raw.headersSent || !this.cleared) return then();
      const timer = setTimeout(then, maxMs).unref();
      this.responder.inspect(() => {
        clearTimeout(timer);
        then();
        return undefined;
      });
    });
  }
}
