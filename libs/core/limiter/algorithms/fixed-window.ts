import type { Rule } from '../rule.js';
import { BODY, type Arithmetic, type State } from './algorithm.js';

// A window opens at a caller's first hit, so that callers do not all reset in the same instant.
const OPENED_AT = BODY;
const COUNT = BODY + 1;

function leftMs(state: State, rule: Rule, now: number): number {
  return state[COUNT]! > 0 ? Math.max(0, state[OPENED_AT]! + rule.periodMs - now) : 0;
}

export const fixedWindow: Arithmetic = {
  fresh: (now) => [0, 0, now, 0, 0],

  available: (state, rule, now) => rule.usable - (leftMs(state, rule, now) > 0 ? state[COUNT]! : 0),

  take(state, rule, now, permits) {
    if (leftMs(state, rule, now) === 0) {
      state[OPENED_AT] = now;
      state[COUNT] = 0;
    }
    state[COUNT]! += permits;
  },

  giveBack(state, _rule, _now, permits, { takenAt }) {
    if (takenAt >= state[OPENED_AT]!) state[COUNT] = Math.max(0, state[COUNT]! - permits);
  },

  waitMs: leftMs,
  resetMs: leftMs,
};
