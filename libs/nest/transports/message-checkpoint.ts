import { setTimeout as sleep } from 'node:timers/promises';
import type { ExecutionContext } from '@nestjs/common';
import { ConfigError } from '../../core/config/config-error.js';
import { decisiveRefusal, holdMsOf, type Maybe, type Verdict } from '../../core/limiter/check.js';
import { countsSlots } from '../../core/limiter/rule.js';
import { DENIAL, stopFor, type Stop } from '../answers/refusal.js';
import { MODULE_OWNER } from '../limits/limit.js';
import { NO_SLOTS, type RouteCheck, type RouteMeter } from '../limits/plan.js';
import { reportDenial, reportLimits } from '../limits/report.js';
import { Visit, type Due } from '../limits/visit.js';
import type { Route } from '../routes/route.js';
import type { SpillwayRuntime } from '../runtime.js';
import { inTurn } from './in-turn.js';
import type { MessageCallers } from './message-caller.js';
import { messageError } from './message-error.js';

// Nest gives the guards and the interceptors of one call the same array of arguments.
const MESSAGE = Symbol.for('spillway.message');
type Arguments = unknown[] & { [MESSAGE]?: Message };

export function messageIn(context: ExecutionContext): Message | undefined {
  return context.getArgs<Arguments>()[MESSAGE];
}

const NOTHING_DUE: Verdict<RouteMeter> = { allowed: true, readings: [] };

/** One GraphQL field or WebSocket message on its way to its handler. There are no rungs: a stop throws. */
export class Message {
  cleared = false;
  /** Taken only around the handler itself, where they are sure to be given back. */
  private readonly slots: RouteCheck[] = [];

  constructor(
    private readonly runtime: SpillwayRuntime,
    private readonly route: Route,
    private readonly visit: Visit,
  ) {}

  beforeGuards(): Maybe<boolean> {
    this.cleared = !this.route.handler.guarded;
    return this.charge(this.cleared ? this.visit.atOnce() : this.visit.beforeGuards());
  }

  afterGuards(): Maybe<boolean> {
    this.cleared = true;
    return this.charge(this.visit.afterGuards());
  }

  get needsSlots(): boolean {
    return this.slots.length > 0;
  }

  /** Resolves to the function that gives the slots back. */
  async takeSlots(): Promise<(() => void) | undefined> {
    const verdict = await this.runtime.engine.decide(this.slots);
    await this.settle(verdict);
    return this.runtime.engine.hold(verdict.readings);
  }

  private charge(due: Due): Maybe<boolean> {
    if (!Array.isArray(due)) {
      reportDenial(this.runtime.events, this.visit, due);
      return this.refuse(DENIAL);
    }
    const checks: RouteCheck[] = [];
    for (const check of due) {
      if (countsSlots(check.meter.rule)) this.reserve(check);
      else checks.push(check);
    }
    let verdict = checks.length === 0 ? NOTHING_DUE : this.runtime.engine.decide(checks);
    if (this.route.handler.transport === 'ws') verdict = inTurn(this.visit.context.getArgByIndex(0), verdict);
    return verdict instanceof Promise
      ? verdict.then((decided) => this.settle(decided))
      : this.settle(verdict);
  }

  private reserve(check: RouteCheck): void {
    const { transport, takesSlots, id } = this.route.handler;
    const { owner, dimension } = check.meter.limit;
    if (transport === 'ws' && owner === MODULE_OWNER) return;
    if (!takesSlots) throw new ConfigError([dimension], NO_SLOTS, id);
    this.slots.push(check);
  }

  private settle({ allowed, readings }: Verdict<RouteMeter>): Maybe<boolean> {
    reportLimits(this.runtime.events, this.visit, readings);
    if (!allowed) return this.refuse(stopFor(decisiveRefusal(readings), readings));
    const holdMs = holdMsOf(readings);
    return holdMs === 0 || sleep(holdMs, true);
  }

  private async refuse(stop: Stop): Promise<never> {
    throw await messageError(this.route.handler.transport, this.route.id, stop);
  }
}

/** The first step for a GraphQL field or a WebSocket message. Other transports are left alone. */
export function enterMessage(
  runtime: SpillwayRuntime,
  callers: MessageCallers,
  context: ExecutionContext,
): Maybe<boolean> {
  const { routes } = runtime;
  const route = routes.find(context.getClass(), context.getHandler());
  if (route === undefined || route.skip || route.handler.transport === 'http' || messageIn(context))
    return true;
  const visit = new Visit(runtime.callers, routes.lists, route.id, route.plan, callers.of(context), context);
  const message = new Message(runtime, route, visit);
  context.getArgs<Arguments>()[MESSAGE] = message;
  return message.beforeGuards();
}
