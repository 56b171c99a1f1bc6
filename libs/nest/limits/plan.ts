import type { PriorityName } from '../../core/events/event-map.js';
import { meterId, type Check, type Meter, type Reading } from '../../core/limiter/check.js';
import { MeterCache } from '../../core/limiter/meter-cache.js';
import { countsSlots, withReserveOpen, type Rule } from '../../core/limiter/rule.js';
import { formatDuration } from '../../core/time/duration.js';
import { budgetOf, MODULE_OWNER, type Limit } from './limit.js';

export interface RouteMeter extends Meter {
  readonly limit: Limit;
  /** A module-level limit or one with a lockout: no rung answers in place of its refusal. */
  readonly strict: boolean;
  /** Its name in headers and problem documents. */
  readonly name: string;
  /** Its item of `RateLimit-Policy`. */
  readonly policy: string;
}

export interface RouteCheck extends Check<RouteMeter> {
  /** The value that `key` stands for. */
  readonly text: string;
}

export type RouteReading = Reading<RouteMeter>;

/** A limit made ready for one route. It has either fixed meters, or a cache of those that its function returns. */
export interface PlannedLimit {
  readonly limit: Limit;
  readonly meters: readonly RouteMeter[] | MeterCache<RouteMeter>;
}

/** All that a request to one route is held to. A change of policy replaces it whole. */
export interface Plan {
  readonly priority: PriorityName;
  /** Callers' own limits first, `total` last. */
  readonly limits: readonly PlannedLimit[];
}

export const NO_SLOTS =
  "can count concurrency on a gateway only if the handler's @RateLimit has such a rule, and not from a function";

function policyItem(name: string, rule: Rule): string {
  const { limit, periodMs } = rule;
  if (countsSlots(rule)) return `"${name}";q=${limit};qu="concurrent-requests"`;
  // The draft's window is a whole number of seconds.
  return `"${name}";q=${limit}${periodMs % 1000 === 0 ? `;w=${periodMs / 1000}` : ''}`;
}

function metersOf(
  limit: Limit,
  rules: readonly Rule[],
  baseName: string,
  priority: PriorityName,
): RouteMeter[] {
  const names = new Set<string>();
  const enforced = rules.filter((rule) => !rule.shadow);
  return rules.map((rule, index) => {
    let name = enforced.length > 1 ? `${baseName}-${formatDuration(rule.periodMs)}` : baseName;
    if (names.has(name)) name += `-${index + 1}`;
    if (!rule.shadow) names.add(name);
    return {
      id: meterId(budgetOf(limit), rule),
      rule: priority === 'critical' ? withReserveOpen(rule) : rule,
      limit,
      strict: limit.owner === MODULE_OWNER || rule.lockoutMs > 0,
      name,
      policy: policyItem(name, rule),
    };
  });
}

export function planOf(moduleLimits: readonly Limit[], own: readonly Limit[], priority: PriorityName): Plan {
  const rank = ({ dimension }: Limit) =>
    dimension === 'total' ? 2 : dimension === 'ip' || dimension === 'user' ? 0 : 1;
  const limits = [...moduleLimits, ...own]
    .toSorted((a, b) => rank(a) - rank(b))
    .map((limit) => {
      const clashes =
        limit.owner === MODULE_OWNER && own.some(({ dimension }) => dimension === limit.dimension);
      const build = (rules: readonly Rule[]) =>
        metersOf(limit, rules, clashes ? `app-${limit.dimension}` : limit.dimension, priority);
      return { limit, meters: limit.rules ? build(limit.rules) : new MeterCache(build) };
    });
  return { priority, limits };
}

/** The meters of a plan that are known without a request, and those that its functions have returned lately. */
export function knownMeters({ meters }: PlannedLimit): readonly RouteMeter[] {
  return meters instanceof MeterCache ? meters.known() : meters;
}
