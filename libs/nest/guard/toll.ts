import { setTimeout as sleep } from 'node:timers/promises';
import { decisiveRefusal, holdMsOf, type Maybe, type Verdict } from '../../core/limiter/check.js';
import { eachLimitHeader } from '../answers/limit-headers.js';
import { stopFor, type Stop } from '../answers/refusal.js';
import type { RouteCheck, RouteMeter, RouteReading } from '../limits/plan.js';
import { reportLimits } from '../limits/report.js';
import type { SpillwayRuntime } from '../runtime.js';
import type { Passage } from './passage.js';

/** How long a handler whose client has left may keep its `concurrency` slot without answering. */
export const MAX_ORPHAN_MS = 30_000;

const isStrict = ({ meter }: RouteCheck) => meter.strict;

/**
 * Charges one step's limits. It returns a stop that must be refused; one that a rung may answer is left
 * in `passage.stop`, and from then on only strict limits are charged.
 */
export class Toll {
  constructor(private readonly runtime: SpillwayRuntime) {}

  charge(passage: Passage, checks: readonly RouteCheck[]): Maybe<Stop | undefined> {
    if (passage.stop) {
      passage.owed = [...passage.owed, ...checks.filter((check) => !isStrict(check))];
      return this.decide(passage, checks.filter(isStrict));
    }
    const backlog =
      passage.route.yieldsToBacklog && checks.length > 0 ? this.backlogFor(passage, checks) : undefined;
    const proceed = (reading: RouteReading | undefined) =>
      reading
        ? this.settle(passage, checks, { allowed: false, readings: [reading] })
        : this.decide(passage, checks);
    return backlog instanceof Promise ? passage.timed(backlog).then(proceed) : proceed(backlog);
  }

  /** It may take half of the request's time for Redis, so that a slow queue leaves the limiter its turn. */
  private backlogFor(passage: Passage, checks: readonly RouteCheck[]): Maybe<RouteReading | undefined> {
    const { deferrer, options } = this.runtime;
    const { deadline } = options.limiter;
    return deferrer?.backlogFor(
      checks.filter((check) => !isStrict(check)),
      (passage.redisTimeLeft(deadline) ?? deadline) / 2,
    );
  }

  private decide(passage: Passage, checks: readonly RouteCheck[]): Maybe<Stop | undefined> {
    if (checks.length === 0) return undefined;
    const { engine, options } = this.runtime;
    const verdict = engine.decide(checks, passage.redisTimeLeft(options.limiter.deadline));
    if (!(verdict instanceof Promise)) return this.settle(passage, checks, verdict);
    const asksAgain = !passage.cleared || passage.route.cache !== undefined;
    return (asksAgain ? passage.timed(verdict) : verdict).then((decided) =>
      this.settle(passage, checks, decided),
    );
  }

  private settle(
    passage: Passage,
    checks: readonly RouteCheck[],
    verdict: Verdict<RouteMeter>,
  ): Maybe<Stop | undefined> {
    const { allowed, readings } = verdict;
    reportLimits(this.runtime.events, passage.visit, readings);
    this.show(passage, readings);
    if (allowed) return this.hold(passage, readings);

    const stop = stopFor(decisiveRefusal(readings), readings);
    const final = readings.some(
      ({ reason, check: { meter } }) => reason && !meter.rule.shadow && (meter.strict || reason === 'cost'),
    );
    if (final || !passage.route.hasRung) return stop;
    passage.stop = stop;
    return this.charge(passage, checks);
  }

  private show(passage: Passage, readings: readonly RouteReading[]): void {
    const { responder, readings: earlier } = passage;
    const replaced = (old: RouteReading) => readings.some(({ check }) => check.meter === old.check.meter);
    passage.readings =
      earlier.length === 0 ? readings : [...earlier.filter((old) => !replaced(old)), ...readings];
    eachLimitHeader(this.runtime.options.headers, passage.readings, (name, value) =>
      responder.setHeader(name, value),
    );
  }

  private hold(passage: Passage, readings: readonly RouteReading[]): Maybe<undefined> {
    const release = this.runtime.engine.hold(readings);
    if (release) passage.whenHandled(MAX_ORPHAN_MS, release);
    const holdMs = holdMsOf(readings);
    if (holdMs === 0) return undefined;
    passage.exchange.streamed = true;
    this.runtime.gate.exempt(passage.exchange);
    return sleep(holdMs, undefined);
  }
}
