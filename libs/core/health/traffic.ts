import type { RequestEvent } from '../events/event-map.js';

const WINDOW_SAMPLES = 3;
/** Shares and means are taken over at least this many requests, so that a few bad ones weigh little. */
const LEAST_REQUESTS = 20;
const LONGEST_COUNTED_MS = 5000;
const SLOW_ROUTE_MS = 250;
const UNUSUAL = 3;
const MAX_ROUTES = 10_000;

const emptyTally = () => ({ seen: 0, shed: 0, ran: 0, failed: 0, timed: 0, totalMs: 0 });
type Tally = ReturnType<typeof emptyTally>;

interface RouteTimes {
  requests: number;
  totalMs: number;
  usualMs: number;
  learnedFrom: number;
}

/** The signals that come from requests, over the last three samples. */
export class Traffic {
  private tally = emptyTally();
  private window: Tally[] = [];
  private readonly routes = new Map<string, RouteTimes>();

  record({ route, status, rung, cause, durationMs, streamed }: RequestEvent): void {
    const { tally } = this;
    tally.seen++;
    if (cause === 'overload') tally.shed++;
    if (streamed || (rung !== 'live' && rung !== 'lite')) return;
    tally.ran++;
    if (status >= 500) tally.failed++;
    // Quick rejections and lighter answers would teach a slow route that it is usually fast.
    if (rung === 'lite' || (status >= 400 && status < 500)) return;
    const times = this.routes.get(route);
    if (times) {
      times.requests++;
      times.totalMs += durationMs;
    } else if (this.routes.size < MAX_ROUTES) {
      this.routes.set(route, { requests: 1, totalMs: durationMs, usualMs: 0, learnedFrom: 0 });
    }
  }

  sample(): { latency: number; errors: number; shed: number } {
    for (const times of this.routes.values()) if (times.requests > 0) this.fold(times);
    this.window = [...this.window, this.tally].slice(-WINDOW_SAMPLES);
    this.tally = emptyTally();
    const sum = (key: keyof Tally) => this.window.reduce((total, tally) => total + tally[key], 0);
    const per = (part: keyof Tally, whole: keyof Tally) => sum(part) / Math.max(LEAST_REQUESTS, sum(whole));
    return { latency: per('totalMs', 'timed'), errors: per('failed', 'ran'), shed: per('shed', 'seen') };
  }

  /** A route that is always slow counts only while it is far slower than usual. */
  private fold(times: RouteTimes): void {
    const meanMs = times.totalMs / times.requests;
    if (times.learnedFrom < LEAST_REQUESTS) {
      times.learnedFrom += times.requests;
      times.usualMs += ((meanMs - times.usualMs) * times.requests) / times.learnedFrom;
    } else {
      times.usualMs += (Math.min(meanMs, UNUSUAL * times.usualMs + 1) - times.usualMs) / 200;
    }
    if (times.usualMs < SLOW_ROUTE_MS || meanMs > UNUSUAL * times.usualMs) {
      this.tally.timed += times.requests;
      this.tally.totalMs += Math.min(meanMs, LONGEST_COUNTED_MS) * times.requests;
    }
    times.requests = times.totalMs = 0;
  }
}
