import { Chain } from './chain.js';
import type { Ticket } from './ticket.js';

/** By now a burst, or what a pause held back, has arrived. Only growth after this is overload. */
const BURST_MS = 500;
const PEAK_STEP = 4;
const SETTLE_MS = 100;
const GRACE_MS = 1000;
const SURGE_MEMORY_MS = 3000;
/** Chance alone builds queues of a dozen at 0.8 of capacity, but not of fifty. */
const GROWTH_TO_REORDER = 16;
const GROWTH_TO_SHED = 50;
const CALM_WINDOW_MS = 250;
const CALM_SHARE_SHED = 0.2;
/** Shedding ends at the first sign of calm, so for a while it takes less to start it again. */
const RELAPSE = { withinMs: 2000, length: 32, waitMs: 100 };

/** Requests that wait for the same thing at the same priority, and whether their queue is a burst or overload. */
export class Lane {
  readonly tickets = new Chain<Ticket>();
  /** The backlog is growing, so the newest go first: they can still be answered in time. */
  growing = false;
  /** More arrives than can ever be served. */
  overloaded = false;
  /** Others are being shed, and its oldest are late already. */
  behind = false;
  private backlogSinceMs = 0;
  private lowWater = 0;
  /** The most requests that waited here or ran at once during this backlog. */
  private peak = 0;
  private peakAtMs = 0;
  private surgedAtMs = -Infinity;
  private windowStartMs = 0;
  private arrivals = 0;
  private shed = 0;
  private overloadedAtMs = -Infinity;

  constructor(
    readonly rank: number,
    /** Its requests need a slot under the concurrency limit. */
    readonly limited: boolean,
  ) {}

  get next(): Ticket | undefined {
    return this.growing || this.overloaded || this.behind ? this.tickets.newest : this.tickets.oldest;
  }

  add(ticket: Ticket, inFlight: number): void {
    if (this.tickets.length === 0) {
      this.backlogSinceMs = ticket.sinceMs;
      this.lowWater = Infinity;
      this.surgedAtMs = -Infinity;
      this.growing = false;
      this.peak = 0;
    }
    this.tickets.add(ticket);
    if (this.tickets.length + inFlight >= this.peak + PEAK_STEP) {
      this.peak = this.tickets.length + inFlight;
      this.peakAtMs = ticket.sinceMs;
    }
    this.arrivals++;
  }

  /** Losing a request is overload too, however the queue came to it. */
  recordShed(nowMs: number): void {
    this.overload(nowMs);
    this.shed++;
  }

  /** Unless `telling`, the backlog has a cause that will pass, such as warm-up, and is no evidence. */
  review(nowMs: number, telling: boolean): void {
    const { length, oldest } = this.tickets;
    if (this.overloaded) {
      if (nowMs - this.windowStartMs < CALM_WINDOW_MS) return;
      this.overloaded = this.shed > CALM_SHARE_SHED * this.arrivals;
      this.overloadedAtMs = nowMs;
      this.lowWater = length;
      this.peak = 0;
      this.growing = false;
      this.openWindow(nowMs);
      return;
    }
    const waitedMs = oldest ? nowMs - oldest.sinceMs : 0;
    const recently = nowMs - this.overloadedAtMs < RELAPSE.withinMs;
    if (recently && length >= RELAPSE.length && waitedMs >= RELAPSE.waitMs) {
      return this.overload(nowMs);
    }
    const stoodMs = length === 0 ? 0 : nowMs - this.backlogSinceMs;
    if (stoodMs >= BURST_MS) return this.followGrowth(nowMs, waitedMs, telling);
    this.growing =
      (this.growing || this.peakAtMs - this.backlogSinceMs > SETTLE_MS) && length >= GROWTH_TO_REORDER;
    if (length >= GROWTH_TO_SHED) this.surgedAtMs = nowMs;
  }

  /** One surge is a burst, whenever it comes. A second, on top of the first, is overload. */
  private followGrowth(nowMs: number, waitedMs: number, telling: boolean): void {
    const { length } = this.tickets;
    const grew = length > this.lowWater;
    // Clients that wait for their answers move between queue and handlers, but set no new peak.
    const climbing = nowMs - this.peakAtMs < BURST_MS;
    this.lowWater = telling && climbing ? Math.min(this.lowWater, length) : length;
    const growth = length - this.lowWater;
    this.growing = growth >= GROWTH_TO_REORDER || (!telling && climbing && grew && length >= GROWTH_TO_SHED);
    if (!telling && length >= GROWTH_TO_SHED) this.surgedAtMs = nowMs;
    if (growth < Math.max(GROWTH_TO_SHED, this.lowWater / 4)) return;
    if (nowMs - this.surgedAtMs > SURGE_MEMORY_MS) {
      this.backlogSinceMs = nowMs;
      this.lowWater = Infinity;
    } else if (waitedMs >= GRACE_MS) {
      this.overload(nowMs);
    }
  }

  private overload(nowMs: number): void {
    if (this.overloaded) return;
    this.openWindow(nowMs);
    this.overloaded = true;
  }

  private openWindow(nowMs: number): void {
    this.windowStartMs = nowMs;
    this.arrivals = this.shed = 0;
  }
}
