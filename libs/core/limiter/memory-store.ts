import type { Clock } from '../time/clock.js';
import { CHANGED_AT, EPSILON, EXPIRES_AT, USED_PART, type State } from './algorithms/algorithm.js';
import type { Check, Receipt, Verdict } from './check.js';
import { KeyTable } from './key-table.js';
import { COST, FITS, LIMIT, LOCKOUT, verdictAt, type Tally } from './tally.js';

/** Counts in this process. `batch.lua` is its twin on Redis. */
export class MemoryStore {
  private readonly states: KeyTable<State>;
  /** Apart from the counts, so that no flood of keys can push a lockout out. */
  private readonly lockouts: KeyTable<number>;
  private tickets = 0;

  constructor(
    maxKeys: number,
    private readonly clock: Clock,
  ) {
    this.states = new KeyTable(maxKeys, clock, {
      expiresAt: (state) => state[EXPIRES_AT]!,
      worth: (state) => state[USED_PART]!,
    });
    this.lockouts = new KeyTable(maxKeys, clock, { expiresAt: (until) => until, worth: (until) => -until });
  }

  get size(): number {
    return this.states.size;
  }

  consume(checks: readonly Check[], now = this.now()): Verdict {
    const tallies: Tally[] = [];
    this.consumeFrom(0, checks, now, true, tallies);
    return verdictAt(checks, tallies.length > 1 ? tallies.toReversed() : tallies, 0);
  }

  giveBack(check: Check, receipt: Receipt): void {
    const { rule } = check.meter;
    this.amend(check, (state, at) =>
      rule.algorithm.arithmetic.giveBack(state, rule, at, check.cost, receipt),
    );
  }

  renew(check: Check, receipt: Receipt): void {
    const { rule } = check.meter;
    this.amend(check, (state, at) => rule.algorithm.arithmetic.renew?.(state, rule, at, receipt.ticket));
  }

  forget({ meter, key }: Check): void {
    this.states.delete(meter.id, key);
    this.lockouts.delete(meter.id, key);
  }

  clear(): void {
    this.states.clear();
    this.lockouts.clear();
  }

  /** As fine as `prelude.lua` has it. */
  private now(): number {
    return Math.floor(this.clock() * 1024) / 1024;
  }

  /** Tries one check, learns from the rest whether the request passes, and only then settles it: the last first. */
  private consumeFrom(
    index: number,
    checks: readonly Check[],
    now: number,
    allowed: boolean,
    tallies: Tally[],
  ): boolean {
    const check = checks[index];
    if (check === undefined) return allowed;
    const state = this.open(check, now);
    const fits = this.fits(check, state, now);
    allowed &&= fits || check.meter.rule.shadow;
    allowed = this.consumeFrom(index + 1, checks, now, allowed, tallies);
    tallies.push(this.settle(check, state, now, fits, allowed));
    return allowed;
  }

  private open({ meter, key }: Check, now: number): State {
    const state = this.states.get(meter.id, key);
    if (state !== undefined && state[EXPIRES_AT]! > now) return state;
    if (state !== undefined) this.states.delete(meter.id, key);
    return meter.rule.algorithm.arithmetic.fresh(now);
  }

  private lockedUntil({ meter, key }: Check): number {
    return (this.lockouts.size > 0 && this.lockouts.get(meter.id, key)) || -Infinity;
  }

  private hasRoom({ meter: { rule }, cost }: Check, state: State, at: number): boolean {
    return rule.algorithm.arithmetic.available(state, rule, at, cost) / cost + EPSILON >= 1;
  }

  private fits(check: Check, state: State, now: number): boolean {
    if (check.cost === 0) return true;
    return this.lockedUntil(check) <= now && this.hasRoom(check, state, Math.max(now, state[CHANGED_AT]!));
  }

  private settle(check: Check, state: State, now: number, fits: boolean, allowed: boolean): Tally {
    const { meter, key, cost } = check;
    const { rule } = meter;
    const { arithmetic } = rule.algorithm;
    const at = Math.max(now, state[CHANGED_AT]!);
    const ticket = ++this.tickets;
    const taken = fits && allowed ? 1 : 0;
    if (taken > 0 && cost > 0) {
      arithmetic.take(state, rule, at, cost, ticket);
      this.save(check, state, at, now);
    }

    const free = arithmetic.available(state, rule, at, 0);
    state[USED_PART] = 1 - free / rule.usable;
    let lockedUntil = this.lockedUntil(check);
    let status = FITS;
    let waitMs = 0;
    if (!fits && cost > rule.usable) {
      status = COST;
    } else if (!fits || lockedUntil > now) {
      if (!fits && !this.hasRoom(check, state, at))
        waitMs = arithmetic.waitMs(state, rule, at, cost) + at - now;
      if (lockedUntil <= now && rule.lockoutMs > 0) {
        if (rule.lockoutClears) {
          this.states.delete(meter.id, key);
          state = arithmetic.fresh(now);
          waitMs = 0;
        }
        lockedUntil = now + rule.lockoutMs;
        this.lockouts.set(meter.id, key, lockedUntil, now);
      }
      status = lockedUntil > now ? LOCKOUT : LIMIT;
      waitMs = Math.max(waitMs, lockedUntil - now);
    }
    const resetMs = arithmetic.resetMs(state, rule, at);
    return { taken, status, free, resetMs, waitMs, takenAt: at, ticket, issuer: this };
  }

  private amend(check: Check, change: (state: State, at: number) => void): void {
    const now = this.now();
    const state = this.open(check, now);
    const at = Math.max(now, state[CHANGED_AT]!);
    change(state, at);
    this.save(check, state, at, now);
  }

  private save({ meter, key }: Check, state: State, at: number, now: number): void {
    const { rule } = meter;
    const { arithmetic } = rule.algorithm;
    const isNew = state[EXPIRES_AT] === 0;
    state[CHANGED_AT] = at;
    const keepMs = arithmetic.keepMs
      ? arithmetic.keepMs(state, rule, at)
      : arithmetic.resetMs(state, rule, at);
    state[EXPIRES_AT] = at + Math.ceil(keepMs);
    if (keepMs === 0) this.states.delete(meter.id, key);
    else if (isNew) this.states.set(meter.id, key, state, now);
  }
}
