const SLICE_MS = 25;
/** About 1,000 a second, so most services never meet the quota. */
const LEAST_QUOTA = 24;

/**
 * Lets the starts from the queue at most double in each slice of time, and begin again after a jam.
 * Starting is cheap when handlers await first, so a whole backlog could be let in before its cost shows.
 */
export class SlowStart {
  private quota = LEAST_QUOTA;
  private started = 0;
  private ended = 0;
  private sliceStartMs = 0;

  get allows(): boolean {
    return this.started - this.ended < this.quota;
  }

  /** Counts every start, from the queue or not. */
  count(): void {
    this.started++;
  }

  /** A request that has ended has shown its cost, so another may take its place. */
  refund(): void {
    this.ended++;
  }

  /** Call it every few milliseconds while requests wait. A long turn is one slice. */
  tick(nowMs: number, jammedAtMs: number): void {
    if (nowMs - this.sliceStartMs < SLICE_MS) return;
    this.openSlice(nowMs, jammedAtMs > this.sliceStartMs ? 0 : Math.max(this.quota, 2 * this.started));
  }

  /** Nothing waited since the last tick, so the starts since then span many slices. */
  resume(nowMs: number): void {
    const slices = (nowMs - this.sliceStartMs) / SLICE_MS;
    if (slices >= 1) this.openSlice(nowMs, (2 * this.started) / slices);
  }

  private openSlice(nowMs: number, quota: number): void {
    this.quota = Math.max(LEAST_QUOTA, quota);
    this.started = this.ended = 0;
    this.sliceStartMs = nowMs;
  }
}
