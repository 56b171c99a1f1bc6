import type { Rule } from '../rule.js';
import { BODY, CHANGED_AT, type Arithmetic, type State } from './algorithm.js';
import { bucket } from './bucket.js';

// A bucket whose size and refill are scaled by its warmth, from `floor` to 1: a permit costs
// 1/warmth tokens. Each period the warmth becomes twice what the last period admitted, and falls by
// half at most. That headroom lets saturating demand double it, and steady demand keep it.
const WARMTH = BODY + 1;
const ADMITTED = BODY + 2;

const periodOf = (time: number, rule: Rule) => Math.floor(time / rule.periodMs);

function warmth(state: State, rule: Rule, now: number): number {
  const periods = periodOf(now, rule) - periodOf(state[CHANGED_AT]!, rule);
  if (periods === 0) return Math.max(rule.floor, state[WARMTH]!);
  const next = Math.min(1, Math.max((2 * state[ADMITTED]!) / rule.limit, state[WARMTH]! / 2));
  return Math.max(rule.floor, next / 2 ** Math.min(periods - 1, 64));
}

/** A cost larger than the cold bucket takes the whole of it, so that it can still pass. */
function tokens(state: State, rule: Rule, now: number, permits: number): number {
  return Math.min(rule.usable, permits / warmth(state, rule, now));
}

function settle(state: State, rule: Rule, now: number, permits: number): void {
  const samePeriod = periodOf(now, rule) === periodOf(state[CHANGED_AT]!, rule);
  state[WARMTH] = warmth(state, rule, now);
  state[ADMITTED] = Math.max(0, (samePeriod ? state[ADMITTED]! : 0) + permits);
}

export const adaptive: Arithmetic = {
  fresh: (now) => [0, 0, now, 0, 0, 0],

  available(state, rule, now, cost) {
    const free = bucket.available(state, rule, now, cost);
    const permits = free * warmth(state, rule, now);
    return free === rule.usable ? Math.max(permits, Math.min(cost, free)) : permits;
  },

  take(state, rule, now, permits, ticket) {
    bucket.take(state, rule, now, tokens(state, rule, now, permits), ticket);
    settle(state, rule, now, permits);
  },

  giveBack(state, rule, now, permits, charge) {
    bucket.giveBack(state, rule, now, tokens(state, rule, now, permits), charge);
    settle(state, rule, now, -permits);
  },

  waitMs(state, rule, now, cost) {
    for (let from = now; ;) {
      const until = (periodOf(from, rule) + 1) * rule.periodMs;
      const waitMs = Math.max(from - now, bucket.waitMs(state, rule, now, tokens(state, rule, from, cost)));
      if (now + Math.ceil(waitMs) < until || (from > now && warmth(state, rule, from) === rule.floor)) {
        return waitMs;
      }
      from = until;
    }
  },

  resetMs: (state, rule, now) => bucket.resetMs(state, rule, now),

  keepMs(state, rule, now) {
    let until = (periodOf(now, rule) + 1) * rule.periodMs;
    while (warmth(state, rule, until) > rule.floor) until += rule.periodMs;
    return Math.max(until - now, bucket.resetMs(state, rule, now));
  },
};
