import { Chain } from './chain.js';
import type { Ticket } from './ticket.js';

const WINDOW_MS = 25;
const WINDOW_SAMPLES = 16;
/** Fewer requests than this are no backlog, however slow they are. */
const FEW_IN_FLIGHT = 16;
/** A route that usually takes this long is waiting for something to happen, not for capacity. */
const LONG_POLL_MS = 2000;
const RISES_TO_SATURATE = 3;

/**
 * One route's latency. A route is saturated when its latency keeps rising while its throughput does not:
 * a slow route, a step in a dependency's latency and a jump in concurrency all lack that sign.
 */
export class RouteLoad {
  readonly running = new Chain<Ticket>();
  /** Whether its requests count towards the concurrency limit. */
  limited = false;
  /** Its latency when nothing queues. NaN until the first window closes. */
  baselineMs = NaN;
  /** Mean latency and completions of the last window. */
  latencyMs = 0;
  perMs = 0;
  rungsInFlight = 0;
  rungLimit = 16;
  private windowStartMs = NaN;
  private inFlightAtStart = 0;
  private samples = 0;
  private totalMs = 0;
  private leastMs = Infinity;
  private calmWindows = 0;
  private rises = 0;
  private markMs = 0;
  private perMsAtFirstRise = 0;

  /** The latency at which it is busy enough to lose no throughput. */
  get targetMs(): number {
    return 2 * this.baselineMs + 10;
  }

  /** After this long, a request that others have overtaken is taken for a stream or a long poll. */
  get holdMs(): number {
    return Math.max(1000, 4 * this.targetMs || 0);
  }

  get saturated(): boolean {
    return this.rises >= RISES_TO_SATURATE;
  }

  /** Its latency is well over its baseline. */
  get risen(): boolean {
    return this.baselineMs < LONG_POLL_MS && this.latencyMs > 1.6 * this.baselineMs + 8;
  }

  get settled(): boolean {
    return this.latencyMs < 1.25 * this.baselineMs + 4;
  }

  /** Records a completion, and says whether it closed a window. `contended`: requests are piling up at the gate. */
  sample(latencyMs: number, nowMs: number, contended: boolean): boolean {
    if (Number.isNaN(this.windowStartMs)) this.windowStartMs = nowMs;
    this.totalMs += latencyMs;
    if (latencyMs < this.leastMs) this.leastMs = latencyMs;
    if (++this.samples < WINDOW_SAMPLES || nowMs - this.windowStartMs < WINDOW_MS) return false;

    this.latencyMs = this.totalMs / this.samples;
    this.perMs = this.samples / (nowMs - this.windowStartMs);
    if (Number.isNaN(this.baselineMs)) this.baselineMs = this.leastMs;
    const growth = (this.running.length - this.inFlightAtStart) / this.samples;
    if (this.limited) this.rises = 0;
    else this.countRises(growth);
    if (!this.limited && !contended && growth < 0.25) this.learn();
    this.windowStartMs = nowMs;
    this.inFlightAtStart = this.running.length;
    this.samples = this.totalMs = 0;
    this.leastMs = Infinity;
    return true;
  }

  /** `growth` is how many requests piled up for each that completed. */
  private countRises(growth: number): void {
    const { latencyMs, perMs } = this;
    const backlogged = this.running.length >= Math.max(FEW_IN_FLIGHT, 0.7 * perMs * latencyMs);
    if (!this.risen || latencyMs <= this.targetMs || latencyMs < this.markMs / 2) {
      this.rises = this.markMs = 0;
    } else if (backlogged && latencyMs > 1.3 * this.markMs) {
      if (this.rises === 0 || perMs > 2 * this.perMsAtFirstRise) {
        this.rises = 0;
        this.perMsAtFirstRise = perMs;
      }
      this.rises += growth > 2 ? 1.5 : 1;
      this.markMs = latencyMs;
    }
  }

  /** Quick at first and downwards; slow upwards, so that a creeping backlog does not pass for normal. */
  private learn(): void {
    const changeMs = this.latencyMs - this.baselineMs;
    if (++this.calmWindows <= 4) this.baselineMs += changeMs / this.calmWindows;
    else if (changeMs < 0) this.baselineMs += changeMs / 50;
    else this.baselineMs += Math.min(changeMs, this.targetMs) / 100;
  }
}
