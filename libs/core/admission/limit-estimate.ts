import type { Sighting } from './onset.js';
import type { Pressure } from './pressure.js';
import { targetMsFor, type RouteLoad } from './route-load.js';

const FLOOR = 4;
const WINDOW_MS = 100;
const WINDOW_SAMPLES = 20;
const FIRST_PROBE_MS = 300;
const PROBE_EVERY_MS = 5000;

/**
 * How many requests the saturated routes may run together: by Little's law, their throughput times their
 * target latency. Now and then it cuts the limit to a third, to measure their latency without a backlog.
 */
export class LimitEstimate {
  limit: number;
  /** While `opening`, the old backlog drains and the first limit is tried. `probing` measures baselines. */
  phase: 'opening' | 'steady' | 'probing' = 'opening';
  /** Latency went on climbing after the first cut, so there is a real backlog behind the gate. */
  backlogSeen = false;
  /** The first cut cost throughput and saved no time: the routes are slow by themselves. */
  disproved = false;
  /** A pool answers as fast as ever while its backlog lasts. Requests that wait for nothing end ever more rarely. */
  thinsOut = false;
  readonly firstBaselineMs: number;
  /** The latency of the last answer under the limit. */
  latestMs: number;
  /** The mean latency of the last window. */
  meanMs = Infinity;
  private draining: { sinceMs: number; answers: number; firstPerMs?: number };
  private cut: { atMs: number; perMs: number; latencyMs: number };
  private reopened = { atMs: 0, from: Infinity };
  private probeAtMs = 0;
  private probedMs: number | undefined;
  private fullPerMs: number;
  private windowStartMs = 0;
  private slowWindows = 0;
  private samples = 0;
  private readonly byRoute = new Map<RouteLoad, { samples: number; totalMs: number }>();

  constructor(
    { perMs, latencyMs, baselineMs }: Sighting,
    private readonly pressure: Readonly<Pressure>,
    nowMs: number,
  ) {
    this.cut = { atMs: nowMs, perMs, latencyMs };
    this.fullPerMs = perMs;
    this.limit = Math.max(FLOOR, perMs * Math.min(targetMsFor(baselineMs), latencyMs / 2));
    this.firstBaselineMs = baselineMs;
    this.latestMs = latencyMs;
    this.draining = { sinceMs: nowMs, answers: 0 };
  }

  limitAt(nowMs: number): number {
    return Math.min(this.limit, this.reopened.from + (nowMs - this.reopened.atMs) * this.fullPerMs);
  }

  /** `reachedAtMs` is when the limit last kept a request waiting. */
  sample(route: RouteLoad, startedMs: number, nowMs: number, reachedAtMs: number): void {
    this.latestMs = nowMs - startedMs;
    if (this.phase === 'opening') this.followDrain(nowMs);
    if (this.phase !== 'steady') {
      if (route.risen && route.latencyMs > 3 * this.cut.latencyMs) this.backlogSeen = true;
      // Requests from before the cut say nothing about it.
      if (startedMs <= this.cut.atMs) return;
      if (this.samples === 0) this.windowStartMs = nowMs;
    }
    const sum = this.byRoute.get(route) ?? { samples: 0, totalMs: 0 };
    this.byRoute.set(route, sum);
    sum.samples++;
    sum.totalMs += nowMs - startedMs;
    const spanMs = nowMs - this.windowStartMs;
    if (++this.samples < WINDOW_SAMPLES || spanMs < Math.max(WINDOW_MS, sum.totalMs / sum.samples)) return;

    let latencyMs = 0;
    for (const { totalMs } of this.byRoute.values()) latencyMs += totalMs / this.samples;
    this.meanMs = latencyMs;
    const perMs = this.samples / spanMs;
    if (this.phase !== 'steady') this.conclude(latencyMs, perMs, nowMs);
    else if (reachedAtMs >= this.windowStartMs) this.adjust(latencyMs, perMs, nowMs);
    else this.limit = Math.max(this.limit, perMs * this.targetMs);
    this.samples = 0;
    this.byRoute.clear();
    this.windowStartMs = nowMs;
  }

  private followDrain(nowMs: number): void {
    const { sinceMs, firstPerMs } = this.draining;
    if (++this.draining.answers < WINDOW_SAMPLES || nowMs - sinceMs < WINDOW_MS) return;
    const perMs = this.draining.answers / (nowMs - sinceMs);
    this.thinsOut = perMs < (firstPerMs ?? perMs) / 2;
    this.draining = { sinceMs: nowMs, answers: 0, firstPerMs: firstPerMs ?? perMs };
  }

  private mean(of: (route: RouteLoad) => number): number {
    let total = 0;
    for (const [route, { samples }] of this.byRoute) total += of(route) * samples;
    return total / this.samples;
  }

  private get baselineMs(): number {
    return this.mean((route) => (route.trusted ? route.baselineMs : (this.probedMs ?? route.baselineMs)));
  }

  private get targetMs(): number {
    // A backlog that stands in the event loop delays probes and rungs too, so it is kept shorter.
    const tight = this.pressure.loopBusy && this.pressure.shedding;
    const { baselineMs } = this;
    return Math.min(targetMsFor(baselineMs), tight ? 1.1 * baselineMs + 12 : Infinity);
  }

  private adjust(latencyMs: number, perMs: number, nowMs: number): void {
    const { targetMs } = this;
    this.slowWindows = latencyMs > 1.3 * targetMs && this.limit > FLOOR ? this.slowWindows + 1 : 0;
    // A probe costs throughput, which a service that is working off a burst cannot spare.
    if (this.slowWindows < 3 && (nowMs < this.probeAtMs || !this.pressure.shedding)) {
      this.limit = Math.max(FLOOR, this.limit / 2, perMs * targetMs);
      return;
    }
    this.probe(latencyMs, perMs, nowMs);
  }

  private probe(latencyMs: number, perMs: number, nowMs: number): void {
    this.fullPerMs = this.phase === 'steady' ? perMs : Math.max(this.fullPerMs, perMs);
    this.phase = 'probing';
    this.cut = { atMs: nowMs, perMs, latencyMs };
    this.slowWindows = 0;
    this.limit = Math.max(FLOOR / 2, Math.min(this.limit, perMs * latencyMs) / 3);
  }

  private conclude(latencyMs: number, perMs: number, nowMs: number): void {
    // A cut that cost no throughput, or left the loop no rest, left a backlog: this is no baseline yet.
    const restless = this.pressure.idleShare < 0.03 && latencyMs < 0.7 * this.cut.latencyMs;
    const { baselineMs } = this;
    const trusted = this.mean((route) => Number(route.trusted)) > 0.5;
    const confirmed = trusted && latencyMs > 0.85 * baselineMs && latencyMs < 1.25 * baselineMs;
    const costless = perMs > 0.9 * this.cut.perMs || latencyMs < 0.37 * this.cut.latencyMs;
    const stillQueued = (restless || costless) && !confirmed && this.limit > FLOOR;
    const jammed = this.pressure.longTurns && !trusted && this.limit > FLOOR;
    if (jammed || (this.phase === 'probing' && stillQueued)) return this.probe(latencyMs, perMs, nowMs);
    const unsure =
      (this.phase === 'opening' && !(trusted && latencyMs < 2 * baselineMs)) || latencyMs < 0.85 * baselineMs;
    const cutHurt =
      (perMs < 0.7 * this.cut.perMs || latencyMs > 1.1 * this.cut.latencyMs) && !this.backlogSeen;
    const slowByItself = cutHurt && !this.pressure.loopBusy && latencyMs > 1.5 * baselineMs;
    if (this.phase === 'probing' || slowByItself) {
      for (const [route, { samples, totalMs }] of this.byRoute) {
        if (samples >= 4) route.rebase(totalMs / samples);
      }
      this.probedMs = latencyMs;
    }
    this.disproved = this.phase === 'opening' && slowByItself && perMs < 0.7 * this.cut.perMs;
    this.probeAtMs = nowMs + (unsure ? FIRST_PROBE_MS : PROBE_EVERY_MS);
    this.reopened = { atMs: nowMs, from: this.limit };
    this.limit = Math.max(FLOOR, this.fullPerMs * this.targetMs);
    this.phase = 'steady';
  }
}
