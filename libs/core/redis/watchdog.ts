import { performance } from 'node:perf_hooks';

export interface Watched {
  leftMs: number;
  expire(): void;
}

const TICK_MS = 5;
/** However long this process stalls between two ticks, Redis is blamed for no more than this. */
const MOST_PER_TICK_MS = 10;

/** Deadlines that run only while this process could have read an answer, on one timer. */
export class Watchdog {
  private readonly watched = new Set<Watched>();
  private timer: NodeJS.Timeout | undefined;
  private tickedAt = 0;

  watch(item: Watched): void {
    this.watched.add(item);
    if (this.timer !== undefined) return;
    this.tickedAt = performance.now();
    this.timer = setInterval(() => this.tick(), TICK_MS);
  }

  release(item: Watched): void {
    this.watched.delete(item);
  }

  expireAll(): void {
    for (const item of this.watched) this.expire(item);
  }

  private tick(): void {
    const now = performance.now();
    const elapsedMs = Math.min(now - this.tickedAt, MOST_PER_TICK_MS);
    this.tickedAt = now;
    if (this.watched.size === 0) {
      clearInterval(this.timer);
      this.timer = undefined;
    }
    for (const item of this.watched) {
      item.leftMs -= elapsedMs;
      if (item.leftMs <= 0) this.expire(item);
    }
  }

  private expire(item: Watched): void {
    this.watched.delete(item);
    item.expire();
  }
}
