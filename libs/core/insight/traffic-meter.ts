import { RUNGS } from '../events/event-map.js';
import { LATENCY_BOUNDS_MS, type RouteTally, type Tally } from './tally.js';

const WINDOW_MS = 5000;

/** A route's traffic, as counts or as rates. Traffic from several seconds or instances adds up. */
export interface Traffic {
  /** In the order of `RUNGS`. */
  answers: number[];
  /** By the buckets of `LATENCY_BOUNDS_MS`. */
  latency: number[];
  /** Requests that the route's own limits did not admit, by dimension. */
  hits: Record<string, number>;
  /** The same for the limits across all routes. */
  moduleHits: Record<string, number>;
  /** Requests that did not run as usual, by why not. */
  causes: Record<string, number>;
}

export function noTraffic(): Traffic {
  return {
    answers: RUNGS.map(() => 0),
    latency: [0, ...LATENCY_BOUNDS_MS].map(() => 0),
    hits: {},
    moduleHits: {},
    causes: {},
  };
}

/** Adds `factor` times `more` to `sum`, and returns it. */
export function addTraffic(sum: Traffic, more: Traffic, factor = 1): Traffic {
  more.answers.forEach((count, index) => (sum.answers[index]! += count * factor));
  more.latency.forEach((count, index) => (sum.latency[index]! += count * factor));
  for (const part of ['hits', 'moduleHits', 'causes'] as const) {
    for (const [name, count] of Object.entries(more[part]))
      sum[part][name] = (sum[part][name] ?? 0) + count * factor;
  }
  return sum;
}

export const sumOf = (numbers: readonly number[]) => numbers.reduce((sum, one) => sum + one, 0);

/** The 95th percentile, interpolated within its bucket as Prometheus does. */
export function p95Ms({ latency }: Traffic): number | undefined {
  let wanted = sumOf(latency) * 0.95;
  if (wanted === 0) return undefined;
  for (const [index, upperMs] of LATENCY_BOUNDS_MS.entries()) {
    const lowerMs = LATENCY_BOUNDS_MS[index - 1] ?? 0;
    if (wanted <= latency[index]!) return lowerMs + ((upperMs - lowerMs) * wanted) / latency[index]!;
    wanted -= latency[index]!;
  }
  return LATENCY_BOUNDS_MS.at(-1);
}

function countsOf(tally: RouteTally): Traffic {
  const byStatus = [...tally.answers.values()];
  return {
    answers: RUNGS.map((_rung, index) => sumOf(byStatus.map((byRung) => byRung[index]!))),
    latency: [...tally.latencyBuckets],
    hits: Object.fromEntries(
      Array.from(tally.hits, ([dimension, hits]) => [dimension, hits.enforced - hits.moduleLevel]),
    ),
    moduleHits: Object.fromEntries(
      Array.from(tally.hits, ([dimension, hits]) => [dimension, hits.moduleLevel]),
    ),
    causes: Object.fromEntries(tally.causes),
  };
}

/** Turns the tally's running totals into what happened lately. */
export class TrafficMeter {
  private readonly seen = new WeakMap<RouteTally, { changes: number; counts: Traffic }>();
  private recent: { elapsedMs: number; routes: Map<string, Traffic> }[] = [];

  constructor(private readonly tally: Tally) {}

  /** The counts of each route that has had traffic since the last call, `elapsedMs` ago. */
  advance(elapsedMs: number): Map<string, Traffic> {
    const routes = new Map<string, Traffic>();
    for (const [route, tally] of this.tally.routes) {
      const before = this.seen.get(tally);
      if (tally.changes === (before?.changes ?? 0)) continue;
      const counts = countsOf(tally);
      this.seen.set(tally, { changes: tally.changes, counts });
      routes.set(route, addTraffic(addTraffic(noTraffic(), counts), before?.counts ?? noTraffic(), -1));
    }
    let ageMs = 0;
    this.recent = [{ elapsedMs, routes }, ...this.recent].filter(
      (step, index) => (ageMs += step.elapsedMs) <= WINDOW_MS + 500 || index === 0,
    );
    return routes;
  }

  /** Each busy route's traffic per second, over the last five seconds. */
  rates(): Record<string, Traffic> {
    const seconds = Math.max(1, sumOf(this.recent.map((step) => step.elapsedMs)) / 1000);
    const rates: Record<string, Traffic> = {};
    for (const { routes } of this.recent) {
      for (const [route, counts] of routes) addTraffic((rates[route] ??= noTraffic()), counts, 1 / seconds);
    }
    return rates;
  }
}
