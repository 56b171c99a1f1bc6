/** Probes should be answered within this. */
const JAM_MS = 50;

/**
 * Notices when handlers that compute after an await hold up the event loop. Their time is spread between many
 * completions, while a pause or a background job is one long gap, which starting fewer requests cannot shorten.
 */
export class JamWatch {
  jammedAtMs = -Infinity;
  private aliveAtMs = 0;
  private eventAtMs = 0;
  private longestGapMs = 0;

  completed(nowMs: number): void {
    if (nowMs - this.eventAtMs > this.longestGapMs) this.longestGapMs = nowMs - this.eventAtMs;
    this.eventAtMs = nowMs;
  }

  /** Call it every few milliseconds while requests wait. */
  tick(nowMs: number): void {
    this.completed(nowMs);
    if (nowMs - this.aliveAtMs - this.longestGapMs > JAM_MS) this.jammedAtMs = nowMs;
    this.resume(nowMs);
  }

  /** The time since the last tick was rest. */
  resume(nowMs: number): void {
    this.aliveAtMs = this.eventAtMs = nowMs;
    this.longestGapMs = 0;
  }
}
