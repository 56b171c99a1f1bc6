import type { Check, Reading } from '../limiter/check.js';
import { countsSlots } from '../limiter/rule.js';
import { digest } from '../limiter/stored-key.js';
import type { LaneLimit } from './ledger/ledger.js';

/** Requests that one caller's limit stops wait in one lane, and hold up nobody else. */
export function laneOf({ meter, key }: Check): string {
  return digest(`${meter.id}|${key}`);
}

export function enforced({ meter, cost }: Check): boolean {
  return !meter.rule.shadow && cost > 0;
}

/** Slots come back when work ends, which no rule can tell, so the drain just keeps asking. */
const SLOT_POLL_MS = 25;

export function retryMsOf({ check, retryAfterMs }: Reading): number {
  return countsSlots(check.meter.rule) ? SLOT_POLL_MS : (retryAfterMs ?? 0);
}

/** `refusal` is the reading of the check that stopped the request, if a check did. */
export function laneLimit(check: Check, refusal: Reading | undefined): LaneLimit {
  const { limit, usable, capacity, algorithm } = check.meter.rule;
  const periodMs = countsSlots(check.meter.rule) ? 0 : check.meter.rule.periodMs;
  const stopped = refusal?.check.meter.id === check.meter.id;
  const firstMs = stopped ? retryMsOf(refusal) : 0;
  const windowKnown = stopped && refusal.reason === 'limit' && /window|log/.test(algorithm.name);
  return {
    lane: laneOf(check),
    cost: check.cost,
    perPeriod: (limit * usable) / capacity,
    periodMs,
    firstMs,
    spreadMs: windowKnown ? refusal.resetAfterMs - firstMs : stopped ? periodMs : 0,
  };
}
