import { RUNGS, type LimitEvent, type RequestEvent, type Rung } from '../events/event-map.js';

/** Upper bounds of the latency buckets. One more bucket holds what is slower. */
export const LATENCY_BOUNDS_MS = [1, 2.5, 5, 10, 25, 50, 100, 250, 500, 1000, 2500, 5000, 10_000] as const;

/** Routes past this many are counted together, under `other`. */
const MAX_ROUTES = 5000;

/** One route's counts since the process started. */
export class RouteTally {
  /** Goes up with every count, so that a reader can skip an idle route. */
  changes = 0;
  /** By status, then in the order of `RUNGS`. */
  readonly answers = new Map<number, Float64Array>();
  readonly latencyBuckets = new Float64Array(LATENCY_BOUNDS_MS.length + 1);
  latencySumMs = 0;
  /** Requests that a limit did not admit, by dimension. `moduleLevel` is a part of `enforced`. */
  readonly hits = new Map<string, { enforced: number; moduleLevel: number; shadow: number }>();
  /** Requests that did not run as usual, by why not. */
  readonly causes = new Map<string, number>();

  hitsOf(dimension: string) {
    let hits = this.hits.get(dimension);
    if (hits === undefined) this.hits.set(dimension, (hits = { enforced: 0, moduleLevel: 0, shadow: 0 }));
    return hits;
  }

  countAnswer(status: number, rung: Rung): void {
    let byRung = this.answers.get(status);
    if (byRung === undefined) this.answers.set(status, (byRung = new Float64Array(RUNGS.length)));
    byRung[RUNGS.indexOf(rung)]!++;
  }

  countLatency(durationMs: number): void {
    let bucket = 0;
    while (bucket < LATENCY_BOUNDS_MS.length && durationMs > LATENCY_BOUNDS_MS[bucket]!) bucket++;
    this.latencyBuckets[bucket]!++;
    this.latencySumMs += durationMs;
  }
}

/** Counts requests in plain numbers. It runs for every request, so metrics and reports only read it. */
export class Tally {
  readonly routes = new Map<string, RouteTally>();

  of(route: string): RouteTally {
    let tally = this.routes.get(route);
    if (tally !== undefined) return tally;
    if (this.routes.size >= MAX_ROUTES && route !== 'other') return this.of('other');
    this.routes.set(route, (tally = new RouteTally()));
    return tally;
  }

  countRequest(event: RequestEvent): void {
    // A replay was counted when it arrived, as `deferred`.
    if (event.replay) return;
    const tally = this.of(event.route);
    tally.changes++;
    tally.countAnswer(event.status, event.rung);
    if (event.cause) tally.causes.set(event.cause, (tally.causes.get(event.cause) ?? 0) + 1);
    // A flood of quick refusals would hide how slow the real answers are.
    if (!event.streamed && event.rung !== 'refused') tally.countLatency(event.durationMs);
  }

  countLimit(event: LimitEvent): void {
    const tally = this.of(event.route);
    tally.changes++;
    const hits = tally.hitsOf(event.dimension);
    if (event.shadow) hits.shadow++;
    else hits.enforced++;
    if (event.moduleLevel && !event.shadow) hits.moduleLevel++;
  }
}
