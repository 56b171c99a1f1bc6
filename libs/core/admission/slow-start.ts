const STALL_MS = 50;
const SLICE_MS = 25;
const LEAST_QUOTA = 24;

/**
 * Lets the rate of starts from the queue at most double in each slice of time, and begin again after a stall.
 * Starting is cheap when handlers await first, so a whole backlog could be let in before its cost shows.
 */
export class SlowStart {
  private quota = LEAST_QUOTA;
  private started = 0;
  private sliceStartMs = 0;
  private aliveAtMs = 0;

  get allows(): boolean {
    return this.started < this.quota;
  }

  /** Counts every start, from the queue or not. */
  count(): void {
    this.started++;
  }

  /** Call it every few milliseconds while requests wait. A gap between calls is a stall. */
  tick(nowMs: number): void {
    const stalled = nowMs - this.aliveAtMs > STALL_MS;
    const sliceMs = nowMs - this.sliceStartMs;
    this.aliveAtMs = nowMs;
    if (sliceMs < SLICE_MS) return;
    this.quota = stalled ? LEAST_QUOTA : Math.max(LEAST_QUOTA, (2 * this.started * SLICE_MS) / sliceMs);
    this.started = 0;
    this.sliceStartMs = nowMs;
  }

  /** The gap since the last tick was rest, not a stall. */
  resume(nowMs: number): void {
    this.aliveAtMs = nowMs;
    this.tick(nowMs);
  }
}
