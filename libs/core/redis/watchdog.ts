import { performance } from 'node:perf_hooks';

export interface Watched {
  /** Infinity once it is released. */
  leftMs: number;
  expire(): void;
}

const TICK_MS = 5;
/** However long this process stalls between two ticks, Redis is blamed for no more than this. */
const MOST_PER_TICK_MS = 10;

/** Deadlines that run only while this process could have read an answer, on one timer. */
export class Watchdog {
  /** A list, because a Set that lives long keeps its old members from the young generation's collector. */
  private watched: Watched[] = [];
  private timer: NodeJS.Timeout | undefined;
  private tickedAt = 0;

  watch(item: Watched): void {
    this.watched.push(item);
    if (this.timer !== undefined) return;
    this.tickedAt = performance.now();
    this.timer = setInterval(() => this.tick(), TICK_MS);
  }

  release(item: Watched): void {
    item.leftMs = Infinity;
  }

  expireAll(): void {
    this.pass(Number.MAX_VALUE);
  }

  private tick(): void {
    const now = performance.now();
    const elapsedMs = Math.min(now - this.tickedAt, MOST_PER_TICK_MS);
    this.tickedAt = now;
    this.pass(elapsedMs);
    if (this.watched.length > 0) return;
    clearInterval(this.timer);
    this.timer = undefined;
  }

  private pass(elapsedMs: number): void {
    const { watched } = this;
    this.watched = [];
    for (const item of watched) {
      item.leftMs -= elapsedMs;
      if (item.leftMs <= 0) item.expire();
      else if (item.leftMs < Infinity) this.watched.push(item);
    }
  }
}
