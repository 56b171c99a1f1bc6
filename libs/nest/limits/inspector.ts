import { ConfigError } from '../../core/config/config-error.js';
import type { Check } from '../../core/limiter/check.js';
import type { LimitEngine } from '../../core/limiter/engine.js';
import { formatRate } from '../../core/limiter/rate.js';
import { quote } from '../../core/time/duration.js';
import { typedKey } from '../callers/caller-key.js';
import type { Callers } from '../callers/callers.js';
import type { RouteTable } from '../routes/route-table.js';
import type { BudgetState } from './budget-state.js';
import { budgetOf } from './limit.js';
import { knownMeters, type RouteMeter } from './plan.js';

/** Looks at and resets what one caller has used of the routes' limits. */
export class LimitInspector {
  constructor(
    private readonly engine: LimitEngine,
    private readonly routes: RouteTable,
    private readonly callers: Callers,
    private readonly onReset: () => void,
  ) {}

  /** A budget whose rule is a function is shown under the rule that this instance used last. */
  inspect(dimension: string, key: string | number): Promise<BudgetState[]> {
    const states = this.checks(dimension, String(key)).map(async (check) => {
      const {
        remaining,
        resetAfterMs,
        reason,
        retryAfterMs = 0,
      } = (await this.engine.decide([check])).readings[0]!;
      const { rule, limit } = check.meter;
      const lockedForMs = reason === 'lockout' ? retryAfterMs : 0;
      return {
        budget: budgetOf(limit),
        rate: formatRate(rule),
        limit: rule.usable,
        remaining,
        resetAfterMs,
        lockedForMs,
      };
    });
    return Promise.all(states);
  }

  /** Makes the caller's budgets whole and lifts its lockouts. Other instances follow within two seconds. */
  async reset(dimension: string, key: string | number): Promise<void> {
    await Promise.all(this.checks(dimension, String(key)).map((check) => this.engine.forget(check)));
    this.onReset();
  }

  private checks(dimension: string, typed: string): Check<RouteMeter>[] {
    const key = this.keyOf(dimension, typed);
    const meters = new Map<string, RouteMeter>();
    for (const route of this.routes.all) {
      const planned = route.plan.limits.filter(({ limit }) => limit.dimension === dimension);
      for (const meter of planned.flatMap(knownMeters))
        if (!meters.has(meter.id)) meters.set(meter.id, meter);
    }
    return [...meters.values()].map((meter) => ({ meter, key, cost: 0 }));
  }

  private keyOf(dimension: string, typed: string): string {
    if (!this.routes.isDimension(dimension))
      throw new ConfigError([], `${quote(dimension)} is not a dimension`);
    if (dimension === 'total') return '';
    if (dimension !== 'ip') return typedKey(typed);
    const key = this.callers.addresses.keyOf(typed.replace(/(?<=:.*)\/\d+$/, ''));
    if (key === undefined) throw new ConfigError([], `${quote(typed)} is not an address`);
    return key;
  }
}
