import type { ExecutionContext } from '@nestjs/common';
import type { Maybe } from '../../core/limiter/check.js';
import { DENIAL, OVERLOAD, type Stop } from '../answers/refusal.js';
import { exchangeOf } from '../gate/exchange.js';
import { reportDenial } from '../limits/report.js';
import { Visit, type Due } from '../limits/visit.js';
import type { FrameworkRequest, Platform } from '../platform/platform.js';
import { Ladder } from '../rungs/ladder.js';
import type { SpillwayRuntime } from '../runtime.js';
import { Passage } from './passage.js';
import { Probation } from './probation.js';
import { Toll } from './toll.js';

/**
 * A guard that has answered the request itself never settles. If it returned false or threw, the
 * app's filters would answer a second time.
 */
const halt = () => new Promise<never>(() => {});

const proceedIf = (runs: Maybe<boolean>): Maybe<boolean> =>
  runs instanceof Promise ? runs.then((yes) => yes || halt()) : runs || halt();

/** The two steps of an HTTP request: before the app's guards, and after them. */
export class Checkpoint {
  readonly probation: Probation;
  private readonly toll: Toll;
  private readonly ladder: Ladder;

  constructor(
    private readonly runtime: SpillwayRuntime,
    private readonly platform: Platform,
  ) {
    this.probation = new Probation(runtime.clock);
    this.toll = new Toll(runtime);
    this.ladder = new Ladder(runtime);
  }

  beforeGuards(context: ExecutionContext): Maybe<boolean> {
    const { routes, callers } = this.runtime;
    const req = context.getArgByIndex<FrameworkRequest>(0);
    const exchange = exchangeOf(req);
    const route = routes.find(context.getClass(), context.getHandler());
    if (exchange === undefined || route === undefined || exchange.passage) return true;
    if (exchange.route !== route) {
      route.ambiguous = true;
      if (exchange.route) exchange.route.ambiguous = true;
      exchange.route = route;
    }
    if (route.skip) return true;

    const visit = new Visit(callers, routes.lists, route.id, route.plan, req, context);
    const passage = new Passage(
      this,
      exchange,
      route,
      visit,
      req,
      this.platform.responder(context.getArgByIndex(1)),
    );
    exchange.passage = passage;
    if (exchange.rung === 'refused' || (exchange.shed && !route.hasRung)) {
      return proceedIf(this.ladder.refuse(passage, OVERLOAD));
    }
    if (!route.handler.guarded) return this.finish(passage, visit.atOnce());

    const refused = this.charge(passage, visit.beforeGuards());
    const goOn = (stop: Stop | undefined) =>
      proceedIf(stop ? this.ladder.refuse(passage, stop) : this.toGuards(passage));
    return refused instanceof Promise ? refused.then(goOn) : goOn(refused);
  }

  afterGuards(passage: Passage): Maybe<boolean> {
    passage.cleared = true;
    passage.endProbation?.();
    return this.finish(passage, passage.visit.afterGuards());
  }

  private finish(passage: Passage, due: Due): Maybe<boolean> {
    passage.cleared = true;
    if (passage.exchange.shed) passage.stop ??= OVERLOAD;
    const refused = this.charge(passage, due);
    const goOn = (stop: Stop | undefined) =>
      proceedIf(stop ? this.ladder.refuse(passage, stop) : this.ladder.climb(passage));
    return refused instanceof Promise ? refused.then(goOn) : goOn(refused);
  }

  private charge(passage: Passage, due: Due): Maybe<Stop | undefined> {
    if (Array.isArray(due)) return passage.exchange.replay ? undefined : this.toll.charge(passage, due);
    reportDenial(this.runtime.events, passage.visit, due);
    return DENIAL;
  }

  private toGuards(passage: Passage): Maybe<boolean> {
    const { stop } = passage;
    if (stop?.reading === undefined) return true;
    return this.probation
      .admit(passage, stop.reading)
      .then((admitted) => admitted || this.ladder.refuse(passage, stop));
  }
}
