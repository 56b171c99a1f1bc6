import { setTimeout as sleep } from 'node:timers/promises';
import type { LimitReason } from '../events/event-map.js';
import { assertCost, decisiveRefusal, holdMsOf, meterId } from './check.js';
import type { Check, Maybe, Meter, Reading, Verdict } from './check.js';
import type { LimitEngine } from './engine.js';
import { MeterCache, type Rules } from './meter-cache.js';
import { withReserveOpen } from './rule.js';
import { storedKey } from './stored-key.js';

export interface ConsumeOptions {
  /** Default: 1. A cost of 0 only looks. */
  cost?: number;
  /** May use what the rule's `reserve` keeps back. */
  critical?: boolean;
}

export interface Decision {
  allowed: boolean;
  /** Under stacked rules, of the one with the least left. */
  remaining: number;
  /** Until the budget is whole. */
  resetAfterMs: number;
  /** Why it was refused. On an allowed decision, why a `shadow` rule or a lockout would have refused it. */
  reason?: LimitReason;
  /** Absent when the cost can never fit. */
  retryAfterMs?: number;
  /** Gives a `concurrency` slot back. Call it when the work ends; a second call does nothing. */
  release?: () => void;
}

const BUDGET = 'key';

/** Limits by any key, for code that is not a route: jobs, outgoing calls, message handlers. */
export class Limiter {
  private readonly meters = new MeterCache<Meter>((rules) =>
    rules.map((rule) => ({ id: meterId(BUDGET, rule), rule })),
  );
  private readonly criticalMeters = new MeterCache<Meter>((rules) =>
    rules.map((rule) => ({ id: meterId(BUDGET, rule), rule: withReserveOpen(rule) })),
  );

  constructor(protected readonly engine: LimitEngine) {}

  /**
   * Charges `key` under one rule or a stack of them, all-or-nothing. Under a `leaky-bucket` it resolves
   * when it is this call's turn. It rejects on a bad key, rule or cost, and never because of Redis.
   */
  consume(key: string | number, rules: Rules, options?: ConsumeOptions): Promise<Decision> {
    try {
      const verdict = this.engine.decide(this.checks(key, rules, options));
      return verdict instanceof Promise
        ? verdict.then(this.conclude)
        : Promise.resolve(this.conclude(verdict));
    } catch (error) {
      return Promise.reject(error as Error);
    }
  }

  /** Makes the key's budget whole and lifts its lockout. Other instances follow within a second. */
  async reset(key: string | number, rules: Rules): Promise<void> {
    await Promise.all(this.checks(key, rules).map((check) => this.engine.forget(check)));
  }

  private checks(key: string | number, rules: Rules, options?: ConsumeOptions): Check[] {
    const cost = options?.cost === undefined ? 1 : options.cost;
    assertCost(cost);
    if (typeof key !== 'string' && !Number.isFinite(key)) {
      throw new TypeError(
        `A key must be a string or a number, not ${typeof key === 'number' ? key : typeof key}`,
      );
    }
    const stored = storedKey(String(key));
    return (options?.critical ? this.criticalMeters : this.meters)
      .get(rules)
      .map((meter) => ({ meter, key: stored, cost }));
  }

  private readonly conclude = ({ allowed, readings }: Verdict): Maybe<Decision> => {
    const decision: Decision = { allowed, remaining: Infinity, resetAfterMs: 0 };
    let objection: Reading | undefined = allowed ? undefined : decisiveRefusal(readings);
    const onlyShadows = readings.every(isShadow);
    for (const reading of readings) {
      if (reading.reason) objection ??= reading;
      if (isShadow(reading) && !onlyShadows) continue;
      decision.remaining = Math.min(decision.remaining, reading.remaining);
      decision.resetAfterMs = Math.max(decision.resetAfterMs, reading.resetAfterMs);
    }
    if (objection) decision.reason = objection.reason;
    if (objection?.retryAfterMs !== undefined) decision.retryAfterMs = objection.retryAfterMs;
    if (!allowed) return decision;

    const release = this.engine.hold(readings);
    if (release) decision.release = release;
    const holdMs = holdMsOf(readings);
    return holdMs > 0 ? sleep(holdMs, decision) : decision;
  };
}

function isShadow(reading: Reading): boolean {
  return reading.check.meter.rule.shadow;
}
