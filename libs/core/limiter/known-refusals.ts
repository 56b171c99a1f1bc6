import type { Clock } from '../time/clock.js';
import { unaskedReading, type Check, type Reading } from './check.js';
import { KeyTable } from './key-table.js';
import type { Rule } from './rule.js';
import { LIMIT, LOCKOUT, type Tally } from './tally.js';

/** Redis is asked again this often, so that a reset made elsewhere is seen with no message about it. */
export const REFUSAL_TRUSTED_MS = 1000;
const MAX_REFUSALS = 100_000;

interface Refusal {
  rule: Rule;
  cost: number;
  lockout: boolean;
  remaining: number;
  heardAt: number;
  waitMs: number;
  resetMs: number;
}

/** Refusals that Redis has given, repeated without asking it until they could change. */
export class KnownRefusals {
  private readonly table: KeyTable<Refusal>;

  constructor(private readonly clock: Clock) {
    this.table = new KeyTable(MAX_REFUSALS, clock, {
      expiresAt: (refusal) => refusal.heardAt + refusal.waitMs,
      worth: (refusal) => (refusal.lockout ? Infinity : refusal.waitMs),
    });
  }

  /** `refused`: some request of the run that `tally` reports on was not charged. */
  learn({ meter, key, cost }: Check, tally: Tally, refused: boolean): void {
    const { rule } = meter;
    const lockout = tally.status === LOCKOUT;
    if (!rule.shadow && (lockout || (refused && tally.status === LIMIT && rule.algorithm.predictable))) {
      const heardAt = this.clock();
      const { waitMs, resetMs } = tally;
      const remaining = lockout ? 0 : Math.max(0, Math.floor(tally.free));
      // The reply took a moment to come, so the wait ends a little sooner than it says.
      this.table.set(
        meter.id,
        key,
        { rule, cost, lockout, remaining, heardAt, waitMs: waitMs - 1, resetMs },
        heardAt,
      );
    } else if (cost > 0 && this.table.size > 0) {
      this.table.delete(meter.id, key);
    }
  }

  find(check: Check, trustedMs: number): Reading | undefined {
    const { meter, key, cost } = check;
    const refusal = this.table.size > 0 && cost > 0 ? this.table.get(meter.id, key) : undefined;
    if (refusal === undefined) return undefined;
    const { rule, lockout, waitMs } = refusal;
    const sameRule = rule.limit === meter.rule.limit && rule.usable === meter.rule.usable;
    if (!lockout && !(sameRule && cost === refusal.cost)) return undefined;
    const ageMs = this.clock() - refusal.heardAt;
    if (ageMs >= Math.min(waitMs, trustedMs)) return undefined;
    const retryAfterMs = Math.ceil(waitMs + 1 - ageMs);
    const resetAfterMs = Math.max(retryAfterMs, Math.ceil(refusal.resetMs - ageMs));
    return unaskedReading(
      check,
      refusal.remaining,
      resetAfterMs,
      lockout ? 'lockout' : 'limit',
      retryAfterMs,
    );
  }

  forget({ meter, key }: Check): void {
    this.table.delete(meter.id, key);
  }

  clear(): void {
    this.table.clear();
  }
}
