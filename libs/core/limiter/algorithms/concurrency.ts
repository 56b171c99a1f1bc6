import type { Rule } from '../rule.js';
import { BODY, type Arithmetic, type State } from './algorithm.js';

// The state is a total, then (renewed at, count, ticket) holds, least recently renewed first. A hold
// that is not renewed within a period lapses, which is how a crash gives its slots back.
const TOTAL = BODY;
const HOLDS = BODY + 1;
const HOLD = 3;

/** When a slot will be released cannot be known; this is a fair time to ask again. */
const RETRY_MS = 1000;

function used(state: State, rule: Rule, now: number): number {
  let total = state[TOTAL]!;
  for (let hold = HOLDS; hold < state.length; hold += HOLD) {
    if (state[hold]! + rule.periodMs > now) return total;
    total -= state[hold + 1]!;
  }
  return 0;
}

function find(state: State, rule: Rule, now: number, ticket: number): number | undefined {
  for (let hold = HOLDS; hold < state.length; hold += HOLD) {
    if (state[hold + 2] === ticket && state[hold]! + rule.periodMs > now) return hold;
  }
  return undefined;
}

export const concurrency: Arithmetic = {
  fresh: (now) => [0, 0, now, 0],

  available: (state, rule, now) => rule.usable - used(state, rule, now),

  take(state, rule, now, permits, ticket) {
    state[TOTAL] = used(state, rule, now) + permits;
    while (state.length > HOLDS && state[HOLDS]! + rule.periodMs <= now) state.splice(HOLDS, HOLD);
    state.push(now, permits, ticket);
  },

  giveBack(state, rule, now, permits, { ticket }) {
    const hold = find(state, rule, now, ticket);
    if (hold === undefined) return;
    const returned = Math.min(permits, state[hold + 1]!);
    state[TOTAL]! -= returned;
    state[hold + 1]! -= returned;
    if (state[hold + 1] === 0) state.splice(hold, HOLD);
  },

  renew(state, rule, now, ticket) {
    const hold = find(state, rule, now, ticket);
    if (hold !== undefined) state.push(now, state.splice(hold, HOLD)[1]!, ticket);
  },

  waitMs: () => RETRY_MS,

  resetMs(state, rule, now) {
    return state.length > HOLDS ? Math.max(0, state[state.length - HOLD]! + rule.periodMs - now) : 0;
  },
};
