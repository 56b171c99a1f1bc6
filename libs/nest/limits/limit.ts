import { ConfigError, locate, parseConfig } from '../../core/config/config-error.js';
import { name } from '../../core/config/fields.js';
import { compileRules, type Rule, type RuleInput } from '../../core/limiter/rule.js';
import type { LayerLimits } from '../../core/policy/layer.js';
import type { FromRequest, Limits, RouteRule, RouteRules } from '../options.js';

/** One dimension's rules on one budget, checked. */
export interface Limit {
  readonly dimension: string;
  /** Whose budget it is: a route's id, a shared name, or the module. */
  readonly owner: string;
  readonly cost: number | FromRequest<number>;
  readonly source: Limits[string];
  /** Absent when `source` is a function. */
  readonly rules: readonly Rule[] | undefined;
  /** Each rule's own `key`. */
  readonly keys: readonly (FromRequest<unknown> | undefined)[];
}

export const MODULE_OWNER = '*';

export type LimitPlace = Pick<Limit, 'dimension' | 'owner' | 'cost'>;

export function budgetOf({ owner, dimension }: LimitPlace): string {
  return `${owner}|${dimension}`;
}

const asList = (rules: RouteRules): readonly RouteRule[] =>
  Array.isArray(rules) ? rules : [rules as RouteRule];

/** Separates what the limiter reads from the `key` callbacks, which only we can call. */
export function splitKeys(source: RouteRules): { rules: RuleInput | RuleInput[]; keys: Limit['keys'] } {
  const keys = asList(source).map((rule) => (typeof rule === 'object' ? rule?.key : undefined));
  const rules = asList(source).map((rule) => {
    if (typeof rule !== 'object' || rule === null || !('key' in rule)) return rule;
    const { key: _key, ...rest } = rule;
    return rest;
  });
  return { rules: Array.isArray(source) ? rules : rules[0]!, keys };
}

/** `known`: the module can read this dimension, so a rule needs no key of its own. */
export function checkKeys(keys: Limit['keys'], dimension: string, known: boolean): void {
  for (const key of keys) {
    if (key !== undefined && typeof key !== 'function') {
      throw new ConfigError(['key'], 'must be a function of the request, such as (req) => req.body.username');
    }
    if (key && dimension === 'total')
      throw new ConfigError(['key'], 'cannot be set: total counts all callers together');
    if (!key && !known) {
      throw new ConfigError(
        [],
        "is not total, ip, user or one of the module's dimensions, and its rule has no key",
      );
    }
  }
}

export function readLimit(place: LimitPlace, source: Limits[string], known: boolean): Limit {
  return locate(undefined, [place.dimension], () => {
    parseConfig(name, place.dimension);
    if (typeof source === 'function') return { ...place, source, rules: undefined, keys: [] };
    const { rules, keys } = splitKeys(source);
    const compiled = compileRules(rules);
    checkKeys(keys, place.dimension, known);
    if (typeof place.cost === 'number' && compiled.some((rule) => (place.cost as number) > rule.capacity)) {
      throw new ConfigError([], `can never admit a request, whose cost is ${place.cost}`);
    }
    return { ...place, source, rules: compiled, keys };
  });
}

export function entriesOf(limits: Limits): [string, Limits[string]][] {
  if (typeof limits === 'object' && limits !== null && !Array.isArray(limits)) return Object.entries(limits);
  throw new ConfigError([], "must be rules by dimension, such as { ip: '100/min' }");
}

/**
 * A layer cannot write a `key`, so its rules keep the one beneath them. A bare rate keeps the other
 * fields too, of the rule with the same period, else the same place in the list, else the first.
 */
function overlayRules(base: Limit | undefined, laid: RuleInput | RuleInput[]): RouteRules {
  const beneath = base?.rules ? asList(base.source as RouteRules) : [];
  const merged = asList(laid).map((rule, index): RouteRule => {
    const bare = typeof rule !== 'object';
    const periodMs = bare && /\/|per/i.test(String(rule)) ? compileRules(rule)[0]!.periodMs : undefined;
    const samePeriod = base?.rules?.findIndex((one) => one.periodMs === periodMs) ?? -1;
    const under = beneath[samePeriod] ?? beneath[index] ?? beneath[0];
    if (typeof under !== 'object') return rule;
    if (!bare) return { ...rule, key: under.key };
    // A burst sized for the old rate would undo a tighter one.
    const old = base!.rules![beneath.indexOf(under)]!;
    const { limit } = compileRules({ rate: rule, algorithm: under.algorithm })[0]!;
    const burst =
      under.burst && Math.max(1, Math.min(under.burst, Math.ceil((under.burst * limit) / old.limit)));
    return { ...under, rate: rule, burst };
  });
  return Array.isArray(laid) ? merged : merged[0]!;
}

/** Lays a policy layer over limits, dimension by dimension. `owner` gets the budgets that are new. */
export function overlay(
  limits: readonly Limit[],
  layer: LayerLimits,
  owner: string,
  knows: (dimension: string) => boolean,
): Limit[] {
  const result = new Map(limits.map((limit) => [limit.dimension, limit]));
  for (const [dimension, laid] of Object.entries(layer)) {
    const base = result.get(dimension);
    if (typeof laid === 'string' && laid.trim().toLowerCase() === 'off') {
      if (!base && !knows(dimension))
        throw new ConfigError([dimension], 'is not a dimension of these limits');
      result.delete(dimension);
      continue;
    }
    const place = { dimension, owner: base?.owner ?? owner, cost: base?.cost ?? 1 };
    const source = locate(undefined, [dimension], () => overlayRules(base, laid));
    result.set(dimension, readLimit(place, source, knows(dimension)));
  }
  return [...result.values()];
}
