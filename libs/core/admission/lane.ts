import { Chain } from './chain.js';
import type { Ticket } from './ticket.js';

/** By now a burst, or what a pause held back, has arrived. Only growth after this is overload. */
const BURST_MS = 500;
const GRACE_MS = 1000;
/** Chance alone builds queues of a dozen at 0.8 of capacity, but not of fifty. */
const GROWTH_TO_REORDER = 16;
const GROWTH_TO_SHED = 50;
const CALM_WINDOW_MS = 300;
const CALM_SHARE_SHED = 0.1;

/** Requests that wait for the same thing at the same priority, and whether their queue is a burst or overload. */
export class Lane {
  readonly tickets = new Chain<Ticket>();
  /** The backlog is growing, so the newest go first: they can still be answered in time. */
  growing = false;
  /** More arrives than can ever be served. */
  overloaded = false;
  private backlogSinceMs = 0;
  private lowWater = 0;
  private windowStartMs = 0;
  private arrivals = 0;
  private shed = 0;

  constructor(
    readonly rank: number,
    /** Its requests need a slot under the concurrency limit. */
    readonly limited: boolean,
  ) {}

  get next(): Ticket | undefined {
    return this.growing || this.overloaded ? this.tickets.newest : this.tickets.oldest;
  }

  add(ticket: Ticket): void {
    if (this.tickets.length === 0) {
      this.backlogSinceMs = ticket.sinceMs;
      this.lowWater = Infinity;
      this.growing = false;
    }
    this.tickets.add(ticket);
    this.arrivals++;
  }

  /** Losing a request is overload too, however the queue came to it. */
  recordShed(nowMs: number): void {
    this.overload(nowMs);
    this.shed++;
  }

  /** A service that is not `warm` yet is slow for reasons that pass, so its backlog is no evidence. */
  review(nowMs: number, warm: boolean): void {
    const { length, oldest } = this.tickets;
    if (this.overloaded) {
      if (nowMs - this.windowStartMs < CALM_WINDOW_MS) return;
      this.overloaded = this.shed > CALM_SHARE_SHED * this.arrivals;
      this.lowWater = length;
      this.growing = false;
      this.openWindow(nowMs);
      return;
    }
    const stoodMs = nowMs - this.backlogSinceMs;
    if (stoodMs < BURST_MS) {
      this.growing = stoodMs > BURST_MS / 5 && length >= GROWTH_TO_REORDER;
      return;
    }
    const grew = length > this.lowWater;
    this.lowWater = warm ? Math.min(this.lowWater, length) : length;
    const growth = length - this.lowWater;
    this.growing = growth >= GROWTH_TO_REORDER || (!warm && grew && length >= GROWTH_TO_SHED);
    if (growth >= Math.max(GROWTH_TO_SHED, this.lowWater / 4) && nowMs - oldest!.sinceMs >= GRACE_MS) {
      this.overload(nowMs);
    }
  }

  private overload(nowMs: number): void {
    if (!this.overloaded) this.openWindow(nowMs);
    this.overloaded = true;
  }

  private openWindow(nowMs: number): void {
    this.windowStartMs = nowMs;
    this.arrivals = this.shed = 0;
  }
}
