import { EPSILON } from './algorithms/algorithm.js';
import type { Check, Reading, Receipt, Verdict } from './check.js';

export const FITS = 0;
export const LIMIT = 1;
export const LOCKOUT = 2;
export const COST = 3;
const REASONS = [undefined, 'limit', 'lockout', 'cost'] as const;

/** What a store reports of one check, after deciding a run of equal requests together. */
export interface Tally extends Receipt {
  /** How many of the requests were charged. */
  readonly taken: number;
  /** Why the next would not fit. */
  readonly status: number;
  readonly free: number;
  readonly resetMs: number;
  readonly waitMs: number;
}

/** The verdict for the request at `position` in the run, as if each had been decided in turn. */
export function verdictAt(checks: readonly Check[], tallies: readonly Tally[], position: number): Verdict {
  let allowed = true;
  const readings = checks.map((check, index): Reading => {
    const tally = tallies[index]!;
    const { rule } = check.meter;
    const charged = position < tally.taken && check.cost > 0;
    if (position >= tally.taken && !rule.shadow) allowed = false;
    const takenLater = charged ? (tally.taken - 1 - position) * check.cost : 0;
    const reason = charged ? undefined : REASONS[tally.status];
    const holds = charged && rule.algorithm.name === 'leaky-bucket' && !rule.shadow;
    const ownAndLaterMs = holds ? ((takenLater + check.cost) * rule.periodMs) / rule.limit : 0;
    return {
      check,
      remaining: reason === 'lockout' ? 0 : Math.max(0, Math.floor(tally.free + takenLater + EPSILON)),
      resetAfterMs: Math.ceil(reason ? Math.max(tally.resetMs, tally.waitMs) : tally.resetMs),
      reason,
      retryAfterMs:
        reason === undefined || reason === 'cost' ? undefined : Math.max(1, Math.ceil(tally.waitMs)),
      holdMs: holds ? Math.max(0, Math.round(tally.resetMs - ownAndLaterMs)) : 0,
      receipt: charged ? tally : undefined,
    };
  });
  return { allowed, readings };
}
