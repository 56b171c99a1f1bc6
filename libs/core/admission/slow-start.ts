const STALL_MS = 50;
const SLICE_MS = 25;
const FIRST_QUOTA = 32;

/**
 * After a stall, waiting requests start in doubling batches. Starting is cheap when handlers await first, so
 * a whole backlog could be let in before its cost shows, and stall the loop ten times as long.
 */
export class SlowStart {
  private quota = Infinity;
  private left = Infinity;
  private sliceStartMs = 0;
  private aliveAtMs = 0;

  /** Call it every few milliseconds while requests wait. A gap between calls is a stall. */
  tick(nowMs: number): void {
    if (nowMs - this.aliveAtMs > STALL_MS) this.open(FIRST_QUOTA, nowMs);
    else if (nowMs - this.sliceStartMs >= SLICE_MS) this.open(2 * this.quota, nowMs);
    this.aliveAtMs = nowMs;
  }

  /** The gap since the last tick was rest, not a stall. */
  resume(nowMs: number): void {
    this.aliveAtMs = nowMs;
  }

  get allows(): boolean {
    return this.left > 0;
  }

  take(): void {
    this.left--;
  }

  private open(quota: number, nowMs: number): void {
    this.quota = this.left = quota;
    this.sliceStartMs = nowMs;
  }
}
