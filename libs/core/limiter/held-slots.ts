import type { Clock } from '../time/clock.js';
import { giveBack, type Reading } from './check.js';
import { countsSlots } from './rule.js';

const RENEWAL_TICK_MS = 250;
const RENEWALS_PER_PERIOD = 3;

/** Keeps the `concurrency` slots of running requests from lapsing. */
export class HeldSlots {
  private readonly renewedAt = new Map<Reading, number>();
  private timer: NodeJS.Timeout | undefined;

  constructor(private readonly clock: Clock) {}

  /** Returns the function that releases the slots among `readings`, if there are any. */
  hold(readings: readonly Reading[]): (() => void) | undefined {
    if (!readings.some(isSlot)) return undefined;
    const slots = readings.filter(isSlot);
    for (const slot of slots) this.renewedAt.set(slot, this.clock());
    this.timer ??= setInterval(() => this.renew(), RENEWAL_TICK_MS).unref();
    return () => giveBack(slots.filter((slot) => this.renewedAt.delete(slot)));
  }

  releaseAll(): void {
    giveBack([...this.renewedAt.keys()]);
    this.renewedAt.clear();
    clearInterval(this.timer);
    this.timer = undefined;
  }

  private renew(): void {
    if (this.renewedAt.size === 0) return this.releaseAll();
    const now = this.clock();
    for (const [slot, renewedAt] of this.renewedAt) {
      if (now - renewedAt < slot.check.meter.rule.periodMs / RENEWALS_PER_PERIOD) continue;
      this.renewedAt.set(slot, now);
      slot.receipt?.issuer.renew?.(slot.check, slot.receipt);
    }
  }
}

export function isSlot({ check, receipt }: Reading): boolean {
  return receipt !== undefined && countsSlots(check.meter.rule);
}
