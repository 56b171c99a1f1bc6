import { z } from 'zod';
import { ConfigError, locate, parseConfig } from '../config/config-error.js';
import { count, duration } from '../config/fields.js';
import type { Duration } from '../time/duration.js';
import { ALGORITHM_NAMES, ALGORITHMS, type Algorithm, type AlgorithmName } from './algorithms/index.js';
import { parseRate, type Rate } from './rate.js';

export interface RuleOptions {
  /** `'100/min'`. For `concurrency`, the number of slots, or `'10/30s'` to say how soon a crash frees them. */
  rate: string | number;
  /** Default: `sliding-window`. */
  algorithm?: AlgorithmName;
  /** A bucket's whole capacity. Default: the rate's count. */
  burst?: number;
  /** Refuse the caller for this long, from its first refusal. */
  lockout?: Duration;
  /** The part of the budget, from 0 to 1, that only `critical` requests may use. */
  reserve?: number;
  /** Count and report, but refuse nothing. */
  shadow?: boolean;
  /** Take permits from Redis in blocks: much faster, for an error of at most 5% of the limit. */
  lease?: boolean;
  /** Cut this instance's share while it is unwell. */
  shrink?: boolean;
  /** While Redis is away: enforce this instance's `share` (default), `allow` everything or `refuse` everything. */
  onRedisDown?: 'share' | 'allow' | 'refuse';
  /** `adaptive`: the part of the rate that a cold budget starts with. Default: 0.1. */
  floor?: number;
  /** `leaky-bucket`: the longest that a request is held. Default: `'30s'`. */
  maxWait?: Duration;
}

export type RuleInput = string | RuleOptions;

/** A checked rule, in the form that the algorithms read. */
export interface Rule extends Rate {
  /** Rules with one `stateId` share a count, so a changed limit or plan keeps what has been used. */
  readonly stateId: string;
  readonly algorithm: Algorithm;
  /** What the whole budget holds. */
  readonly capacity: number;
  /** The capacity, less what this rule leaves for critical requests. */
  readonly usable: number;
  readonly lockoutMs: number;
  /** A lockout also empties the count, as a block does in @nestjs/throttler. */
  readonly lockoutClears?: boolean;
  readonly floor: number;
  readonly shadow: boolean;
  readonly lease: boolean;
  readonly shrink: boolean;
  readonly onRedisDown: 'share' | 'allow' | 'refuse';
  /** What the rule was made from. */
  readonly options: RuleOptions;
}

export const ruleSchema = z.strictObject(
  {
    rate: z.union([z.string(), count], "must be a rate, such as '100/min'"),
    algorithm: z.enum(ALGORITHM_NAMES).optional(),
    burst: count.optional(),
    lockout: duration.optional(),
    reserve: z.number().min(0).lt(1).optional(),
    shadow: z.boolean().optional(),
    lease: z.boolean().optional(),
    shrink: z.boolean().optional(),
    onRedisDown: z.enum(['share', 'allow', 'refuse']).optional(),
    floor: z.number().gt(0).max(1).optional(),
    maxWait: duration.optional(),
  },
  "must be a rule, such as '100/min' or { rate: '100/min' }",
);

const DEFAULT_SLOT_LEASE_MS = 10_000;
const DEFAULT_MAX_WAIT_MS = 30_000;

const ONLY_FOR: Partial<Record<keyof RuleOptions, AlgorithmName[]>> = {
  burst: ['token-bucket', 'leaky-bucket', 'adaptive'],
  floor: ['adaptive'],
  maxWait: ['leaky-bucket'],
  lease: ['sliding-window', 'fixed-window', 'token-bucket'],
};

function readRate(rate: string | number, algorithm: Algorithm): Rate {
  const slots = algorithm.name === 'concurrency';
  const read =
    slots && /^\d+$/.test(String(rate)) && Number(rate) > 0
      ? { limit: Number(rate), periodMs: DEFAULT_SLOT_LEASE_MS }
      : parseRate(String(rate));
  if (slots && read.periodMs < 1000)
    throw new ConfigError([], 'needs a period of at least 1s for concurrency');
  if (read.limit > (algorithm.maxLimit ?? Infinity)) {
    throw new ConfigError(
      [],
      `${algorithm.name} keeps every entry, so its count is at most ${algorithm.maxLimit}`,
    );
  }
  return read;
}

/** Checks one rule. Throws a `ConfigError` that names the field. */
export function compileRule(input: RuleInput): Rule {
  const bare = typeof input === 'string' || typeof input === 'number';
  const options = bare ? { rate: input } : input;
  const fields = parseConfig(ruleSchema, options);
  const algorithm = ALGORITHMS[fields.algorithm ?? 'sliding-window'];
  for (const [field, names] of Object.entries(ONLY_FOR)) {
    if (fields[field as keyof RuleOptions] && !names.includes(algorithm.name)) {
      throw new ConfigError([field], `does not apply to ${algorithm.name}, only to ${names.join(', ')}`);
    }
  }
  if (fields.lease && fields.shadow) throw new ConfigError(['lease'], 'cannot be combined with shadow');

  const { limit, periodMs } = locate(undefined, bare ? [] : ['rate'], () => readRate(fields.rate, algorithm));
  let capacity = fields.burst ?? limit;
  if (algorithm.name === 'leaky-bucket') {
    capacity = Math.min(
      capacity,
      1 + Math.floor(((fields.maxWait ?? DEFAULT_MAX_WAIT_MS) * limit) / periodMs),
    );
  }
  return {
    stateId: `${algorithm.code}${periodMs}${fields.shadow ? 's' : ''}`,
    algorithm,
    limit,
    periodMs,
    capacity,
    usable: Math.max(1, capacity - Math.round(capacity * (fields.reserve ?? 0))),
    lockoutMs: fields.lockout ?? 0,
    floor: fields.floor ?? 0.1,
    shadow: fields.shadow ?? false,
    lease: fields.lease ?? false,
    shrink: fields.shrink ?? false,
    onRedisDown: fields.onRedisDown ?? 'share',
    options: { ...options },
  };
}

/** Checks one rule or a stack of them. */
export function compileRules(input: RuleInput | readonly RuleInput[]): Rule[] {
  if (!Array.isArray(input)) return [compileRule(input as RuleInput)];
  if (input.length === 0) throw new ConfigError([], 'must have at least one rule');
  const seen = new Set<string>();
  return input.map((one: RuleInput, index) => {
    const rule = locate(undefined, [index], () => compileRule(one));
    if (seen.has(rule.stateId)) return { ...rule, stateId: `${rule.stateId}.${index}` };
    seen.add(rule.stateId);
    return rule;
  });
}

/** The rule as a critical request meets it: the same count, with the reserve open. */
export function withReserveOpen(rule: Rule): Rule {
  return rule.usable === rule.capacity ? rule : { ...rule, usable: rule.capacity };
}

/** The rule cut to `part` of itself, rounded up. Using up a part proves no abuse, so it locks nobody out. */
export function scaleRule(rule: Rule, part: number): Rule {
  const scale = (amount: number) => Math.max(1, Math.ceil(amount * part - 1e-9));
  return {
    ...rule,
    limit: scale(rule.limit),
    capacity: scale(rule.capacity),
    usable: scale(rule.usable),
    lockoutMs: 0,
  };
}

export const countsSlots = ({ algorithm }: Rule) => algorithm.name === 'concurrency';
