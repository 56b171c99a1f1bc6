import type { Rule } from '../rule.js';
import { BODY, EPSILON, type Arithmetic, type State } from './algorithm.js';

// The state is a total, then (time of last hit, count) slots, oldest first. A slot counts until its
// last hit is a whole period old, so merging hits can only refuse early, never admit too many.
const TOTAL = BODY;
const SLOTS = BODY + 1;

export const MAX_LOG_ENTRIES = 10_000;

/** Slots 1/63 of a period wide: at most 64 are alive, and at most 1.6% of the rate is lost. */
const SLOTS_PER_PERIOD = 63;

function used(state: State, rule: Rule, now: number): number {
  let total = state[TOTAL]!;
  for (let slot = SLOTS; slot < state.length; slot += 2) {
    if (state[slot]! + rule.periodMs > now) return total;
    total -= state[slot + 1]!;
  }
  return 0;
}

function sliding(slotOf: (time: number, rule: Rule) => number): Arithmetic {
  return {
    fresh: (now) => [0, 0, now, 0, now, 0],

    available: (state, rule, now) => rule.usable - used(state, rule, now),

    take(state, rule, now, permits) {
      state[TOTAL] = used(state, rule, now) + permits;
      let live = SLOTS;
      while (live < state.length && state[live]! + rule.periodMs <= now) live += 2;
      if (live > SLOTS) state.splice(SLOTS, live - SLOTS);
      const last = state.length - 2;
      const full = state.length - SLOTS >= 2 * MAX_LOG_ENTRIES;
      if (last >= SLOTS && (full || slotOf(state[last]!, rule) === slotOf(now, rule))) {
        state[last] = now;
        state[last + 1]! += permits;
      } else {
        state.push(now, permits);
      }
    },

    giveBack(state, rule, _now, permits, { takenAt }) {
      for (let slot = state.length - 2; slot >= SLOTS; slot -= 2) {
        if (slotOf(state[slot]!, rule) !== slotOf(takenAt, rule)) continue;
        const returned = Math.min(permits, state[slot + 1]!);
        state[TOTAL]! -= returned;
        state[slot + 1]! -= returned;
        if (state[slot + 1] === 0) state.splice(slot, 2);
        return;
      }
    },

    waitMs(state, rule, now, cost) {
      let total = state[TOTAL]!;
      let slot = SLOTS;
      for (; slot < state.length - 2; slot += 2) {
        total -= state[slot + 1]!;
        if (total + cost <= rule.usable + EPSILON) break;
      }
      return state[slot]! + rule.periodMs - now;
    },

    resetMs(state, rule, now) {
      return state[TOTAL]! > EPSILON ? Math.max(0, state[state.length - 2]! + rule.periodMs - now) : 0;
    },
  };
}

export const slidingWindow = sliding((time, rule) => Math.floor((time * SLOTS_PER_PERIOD) / rule.periodMs));

export const slidingLog = sliding((time) => time);
