import type { RouteLoad } from './route-load.js';

const FLOOR = 4;
const WINDOW_MS = 100;
const WINDOW_SAMPLES = 20;
const FIRST_PROBE_MS = 500;
const PROBE_EVERY_MS = 5000;

/**
 * How many requests the saturated routes may run together: by Little's law, their throughput times their
 * target latency. Now and then it cuts the limit to a third, to measure their latency without a backlog.
 */
export class LimitEstimate {
  limit: number;
  /** `opening` checks that limiting helps at all; `probing` measures baselines. */
  private phase: 'opening' | 'steady' | 'probing' = 'opening';
  private phaseStartMs: number;
  private probeAtMs = 0;
  private windowStartMs: number;
  /** Throughput before the limit was last cut. */
  private perMs: number;
  private slowWindows = 0;
  private samples = 0;
  private totalMs = 0;
  private totalTargetMs = 0;
  private readonly byRoute = new Map<RouteLoad, { samples: number; totalMs: number }>();

  constructor(first: RouteLoad, nowMs: number) {
    this.perMs = first.perMs;
    this.limit = Math.max(FLOOR, first.perMs * first.targetMs);
    this.phaseStartMs = this.windowStartMs = nowMs;
  }

  /** Under a cut limit every route looks well. */
  get steady(): boolean {
    return this.phase === 'steady';
  }

  /** `reachedAtMs` is when the limit last kept a request waiting. */
  sample(route: RouteLoad, startedMs: number, nowMs: number, reachedAtMs: number): void {
    if (!this.steady) {
      // Requests from before the cut say nothing about it.
      if (startedMs <= this.phaseStartMs) return;
      const sum = this.byRoute.get(route) ?? { samples: 0, totalMs: 0 };
      sum.samples++;
      sum.totalMs += nowMs - startedMs;
      this.byRoute.set(route, sum);
    }
    if (this.samples === 0 && !this.steady) this.windowStartMs = nowMs;
    this.samples++;
    this.totalMs += nowMs - startedMs;
    this.totalTargetMs += route.targetMs;
    const spanMs = nowMs - this.windowStartMs;
    if (this.samples < WINDOW_SAMPLES || spanMs < Math.max(WINDOW_MS, this.totalMs / this.samples)) return;

    const slow = this.totalMs > 1.3 * this.totalTargetMs;
    if (this.steady) this.adjust(slow, reachedAtMs >= this.windowStartMs, nowMs);
    else this.conclude(slow || this.phase === 'probing', nowMs);
    this.samples = this.totalMs = this.totalTargetMs = 0;
    this.windowStartMs = nowMs;
  }

  private adjust(slow: boolean, reached: boolean, nowMs: number): void {
    if (!reached) return;
    const spanMs = nowMs - this.windowStartMs;
    this.slowWindows = slow ? this.slowWindows + 1 : 0;
    if (this.slowWindows < 2) this.perMs = this.samples / spanMs;
    if (this.slowWindows < 2 && nowMs < this.probeAtMs) {
      this.limit = Math.max(FLOOR, this.limit / 2, this.totalTargetMs / spanMs);
      return;
    }
    this.phase = 'probing';
    this.phaseStartMs = nowMs;
    this.slowWindows = 0;
    this.limit = Math.max(FLOOR / 2, this.limit / 3);
  }

  /** With `rebase`, the latency just seen is the routes' own, and no limit would lower it. */
  private conclude(rebase: boolean, nowMs: number): void {
    let targetMs = 0;
    for (const [route, { samples, totalMs }] of this.byRoute) {
      if (rebase && samples >= 4) route.baselineMs = totalMs / samples;
      targetMs += route.targetMs * samples;
    }
    const unsure = this.phase === 'opening' || targetMs < 0.8 * this.totalTargetMs;
    this.probeAtMs = nowMs + (unsure ? FIRST_PROBE_MS : PROBE_EVERY_MS);
    this.limit = Math.max(FLOOR, (this.perMs * targetMs) / this.samples);
    this.phase = 'steady';
    this.byRoute.clear();
  }
}
