import type { Rule } from '../rule.js';
import { BODY, CHANGED_AT, type Arithmetic, type State } from './algorithm.js';

// GCRA, kept as a debt rather than as a time so that it survives a change of rate. One permit is
// `periodMs` of debt and each millisecond pays off `limit`, which keeps the sums in whole numbers.
// A leaky bucket is the same sums; its requests are then held until the debt ahead of them is paid.
const DEBT = BODY;

function debt(state: State, rule: Rule, now: number): number {
  return Math.max(0, state[DEBT]! - (now - state[CHANGED_AT]!) * rule.limit);
}

export const bucket: Arithmetic = {
  fresh: (now) => [0, 0, now, 0],

  available: (state, rule, now) => rule.usable - debt(state, rule, now) / rule.periodMs,

  take(state, rule, now, permits) {
    state[DEBT] = debt(state, rule, now) + permits * rule.periodMs;
  },

  giveBack(state, rule, now, permits) {
    state[DEBT] = Math.max(0, debt(state, rule, now) - permits * rule.periodMs);
  },

  waitMs: (state, rule, now, cost) =>
    (debt(state, rule, now) - (rule.usable - cost) * rule.periodMs) / rule.limit,

  resetMs: (state, rule, now) => debt(state, rule, now) / rule.limit,
};
