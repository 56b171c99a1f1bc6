import type { RouteLoad } from './route-load.js';

const STREAK = 12;
const LEAST_SPAN_MS = 25;
const LEAST_PENDING = 32;

/** What is known of a backlog when it is first seen. */
export interface Sighting {
  perMs: number;
  latencyMs: number;
  baselineMs: number;
}

/**
 * Sees a flood meet a queue behind the gate, over all routes together and within a dozen answers: each
 * comes in its turn and later than the last, while more than twice as many requests arrive. At ten times capacity, every
 * millisecond until then lets in nine of backlog.
 */
export class Onset {
  /** The routes whose answers make up the streak. */
  routes: RouteLoad[] = [];
  private answers = 0;
  private baselinesMs = 0;
  private first: { latencyMs: number; atMs: number; pending: number } | undefined;

  /** `pending` counts the requests that run or wait. */
  sample(load: RouteLoad, latencyMs: number, nowMs: number, pending: number): Sighting | undefined {
    if (load.lateInTurn === 0) {
      if (this.first && this.routes.includes(load)) this.first = undefined;
      return undefined;
    }
    const first = this.first ?? this.begin(latencyMs, nowMs, pending);
    this.answers++;
    if (!this.routes.includes(load)) this.routes.push(load);
    this.baselinesMs += load.baselineMs;
    const { answers } = this;
    if (answers <= STREAK) return undefined;
    const spanMs = nowMs - first.atMs;
    const baselineMs = this.baselinesMs / answers;
    if (spanMs < Math.max(LEAST_SPAN_MS, baselineMs / 2)) return undefined;

    const flooded = pending - first.pending > answers && pending >= LEAST_PENDING;
    if (flooded && latencyMs - first.latencyMs > spanMs / 4) {
      this.first = undefined;
      return { perMs: (answers - 1) / spanMs, latencyMs, baselineMs };
    }
    this.begin(latencyMs, nowMs, pending);
    return undefined;
  }

  private begin(latencyMs: number, atMs: number, pending: number) {
    this.routes = [];
    this.answers = this.baselinesMs = 0;
    return (this.first = { latencyMs, atMs, pending });
  }
}
