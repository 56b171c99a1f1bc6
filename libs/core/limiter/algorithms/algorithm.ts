import type { Rule } from '../rule.js';

/**
 * One key's state, as a flat array because that is the smallest object that V8 has. The first
 * `BODY` cells belong to the store, and the rest to the algorithm.
 */
export type State = number[];
export const EXPIRES_AT = 0;
export const USED_PART = 1;
/** When the state last changed. The store never lets `now` be earlier. */
export const CHANGED_AT = 2;
export const BODY = 3;

/** Absorbs the rounding of fractional costs. */
export const EPSILON = 1e-9;

/** Tells one charge from the others, so that it can be given back. */
export interface Charge {
  readonly takenAt: number;
  readonly ticket: number;
}

/** Pure functions of state and time. Each has a twin in the Lua file of the same name. */
export interface Arithmetic {
  fresh(now: number): State;
  /** Permits free now, to a request that wants `cost`. Negative when the limit has been lowered. */
  available(state: State, rule: Rule, now: number, cost: number): number;
  take(state: State, rule: Rule, now: number, permits: number, ticket: number): void;
  giveBack(state: State, rule: Rule, now: number, permits: number, charge: Charge): void;
  /** Keeps a charge that would otherwise lapse. */
  renew?(state: State, rule: Rule, now: number, ticket: number): void;
  /** Until `cost` fits, given that it does not now. */
  waitMs(state: State, rule: Rule, now: number, cost: number): number;
  /** Until the budget is whole. */
  resetMs(state: State, rule: Rule, now: number): number;
  /** Until the state no longer matters, where that is later than the reset. */
  keepMs?(state: State, rule: Rule, now: number): number;
}
