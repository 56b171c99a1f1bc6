import type { Ticket } from './ticket.js';

const LEAST_SHARE = 0.05;
const MOST_SHARE = 0.6;
const MOST_CREDIT_MS = 10;
/** Only the work before a rung's first wait can be timed; this allows for the rest. */
const COST_FACTOR = 1.5;
/** Leaves time, out of 100 ms, for the turn that it spent in the kernel. */
const LATE_MS = 50;
const SLOW_RUNG_MS = 50;
const LEAST_IN_FLIGHT = 4;
const MOST_IN_FLIGHT = 256;

/** What rungs may use: a twentieth of a busy event loop, more of an idle one, and few slots when they are slow. */
export class RungBudget {
  private share = LEAST_SHARE;
  private creditMs = MOST_CREDIT_MS;
  private creditedAtMs = 0;
  private runningSinceMs: number | undefined;

  allows({ entrant, sinceMs }: Ticket, nowMs: number): boolean {
    this.creditMs = Math.min(MOST_CREDIT_MS, this.creditMs + (nowMs - this.creditedAtMs) * this.share);
    this.creditedAtMs = nowMs;
    // Scarce credit goes to requests that can still be answered in time.
    const neededMs = nowMs - sinceMs > LATE_MS ? MOST_CREDIT_MS / 2 : 0;
    return entrant.hasRung && this.creditMs > neededMs && entrant.load.rungsInFlight < entrant.load.rungLimit;
  }

  take(ticket: Ticket, nowMs: number): void {
    ticket.state = 'degraded';
    ticket.sinceMs = this.runningSinceMs = nowMs;
    ticket.entrant.load.rungsInFlight++;
  }

  /** Charges the time since `take`. Call it in the next task, when the rung's promises have run. */
  charge(nowMs: number): void {
    if (this.runningSinceMs !== undefined) this.creditMs -= (nowMs - this.runningSinceMs) * COST_FACTOR;
    // One pause must not stop the rungs for seconds.
    this.creditMs = Math.max(this.creditMs, -2 * MOST_CREDIT_MS);
    this.runningSinceMs = undefined;
  }

  free(ticket: Ticket, nowMs: number): void {
    const { load } = ticket.entrant;
    ticket.state = 'done';
    load.rungsInFlight--;
    load.rungLimit =
      nowMs - ticket.sinceMs > SLOW_RUNG_MS
        ? Math.max(LEAST_IN_FLIGHT, load.rungLimit * 0.9)
        : Math.min(MOST_IN_FLIGHT, load.rungLimit + 1);
  }

  review(idleShare: number): void {
    const spare = idleShare > 0.2;
    this.share = spare ? Math.min(MOST_SHARE, this.share + 0.05) : Math.max(LEAST_SHARE, this.share / 2);
  }
}
