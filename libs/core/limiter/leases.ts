import type { Clock } from '../time/clock.js';
import type { Check, Reading, Receipt } from './check.js';
import { KeyTable } from './key-table.js';
import type { RedisStore } from './redis-store.js';
import type { Tally } from './tally.js';

/** All instances' blocks together hold at most this part of a limit, which is the bound on the error. */
const MAX_LEASED_PART = 0.05;
const MAX_BLOCK = 1000;
const MAX_LIFE_MS = 1000;
const MAX_POOLS = 100_000;

/** Permits that Redis has charged and this instance has not yet used. */
class Pool implements Receipt {
  readonly takenAt = 0;
  readonly ticket = 0;
  readonly issuer = this;
  permits = 0;
  block = 1;
  expiresAt = 0;
  wholeAt = 0;
  refilling = false;
  tally: Tally | undefined;

  giveBack(check: Check): void {
    this.permits += check.cost;
  }
}

/** Serves `lease` rules from blocks that grow while a key stays busy. A miss is decided exactly, by Redis. */
export class Leases {
  private readonly pools: KeyTable<Pool>;

  constructor(
    private readonly store: RedisStore,
    private readonly clock: Clock,
  ) {
    this.pools = new KeyTable(MAX_POOLS, clock, {
      expiresAt: (pool) => pool.expiresAt + MAX_LIFE_MS,
      worth: (pool) => pool.block,
    });
  }

  take(check: Check): Reading | undefined {
    const pool = this.pools.get(check.meter.id, check.key);
    if (pool?.tally === undefined || check.cost === 0 || pool.permits < check.cost) return undefined;
    const now = this.clock();
    if (now >= pool.expiresAt) return undefined;
    pool.permits -= check.cost;
    return {
      check,
      remaining: Math.max(0, Math.floor(pool.tally.free + pool.permits)),
      resetAfterMs: Math.max(0, Math.ceil(pool.wholeAt - now)),
      reason: undefined,
      retryAfterMs: undefined,
      holdMs: 0,
      receipt: pool,
    };
  }

  /** After a miss: returns what is left of the last block, and asks for the next. */
  refill({ meter, key }: Check, instances: number): void {
    const { rule } = meter;
    const now = this.clock();
    let pool = this.pools.get(meter.id, key);
    if (pool === undefined) this.pools.set(meter.id, key, (pool = new Pool()), now);
    if (pool.refilling) return;
    if (pool.permits > 0 && pool.tally) this.store.giveBack({ meter, key, cost: pool.permits }, pool.tally);

    const largest = Math.min(MAX_BLOCK, Math.floor((rule.usable * MAX_LEASED_PART) / instances));
    const busy = now < pool.expiresAt;
    pool.block = Math.max(1, Math.min(largest, busy ? pool.block * 2 : Math.floor(pool.block / 2)));
    pool.permits = 0;
    pool.expiresAt = now + Math.min(MAX_LIFE_MS, rule.periodMs / 10);
    if (pool.block === 1) return;

    pool.refilling = true;
    // A block that is only partly granted is no offence, so it must not start a lockout.
    const lenient = rule.lockoutMs > 0 ? { id: meter.id, rule: { ...rule, lockoutMs: 0 } } : meter;
    this.store.takeUpTo({ meter: lenient, key, cost: 1 }, pool.block, (tally) => {
      pool.refilling = false;
      pool.tally = tally;
      pool.permits = tally?.taken ?? 0;
      pool.wholeAt = now + (tally?.resetMs ?? 0);
    });
  }

  forget({ meter, key }: Check): void {
    this.pools.delete(meter.id, key);
  }

  clear(): void {
    this.pools.clear();
  }
}
