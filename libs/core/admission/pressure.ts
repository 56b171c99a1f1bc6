const IDLE_WINDOW_MS = 100;
const BUSY_MEMORY_MS = 1000;
const LONG_TURN_MEMORY_MS = 300;

/** What the queue and the event loop looked like at the last review, for the estimators to read cheaply. */
export class Pressure {
  /** Requests are piling up for the event loop. */
  contended = false;
  shedding = false;
  longTurns = false;
  /** The loop had no time to spare at some point in the last second. A cut limit idles it for less than that. */
  loopBusy = false;
  idleShare = 1;
  private busyAtMs = -Infinity;
  private measuredAtMs = 0;
  private idleMs = 0;

  review(nowMs: number, queue: { contended: boolean; shedding: boolean }, longTurnAtMs: number): void {
    this.contended = queue.contended;
    this.shedding = queue.shedding;
    this.longTurns = nowMs - longTurnAtMs < LONG_TURN_MEMORY_MS;
  }

  /** Says whether there is a new measure. */
  measureIdle(nowMs: number, idleMs: number): boolean {
    if (nowMs - this.measuredAtMs < IDLE_WINDOW_MS) return false;
    this.idleShare = (idleMs - this.idleMs) / (nowMs - this.measuredAtMs);
    if (this.idleShare < 0.03) this.busyAtMs = nowMs;
    this.loopBusy = nowMs - this.busyAtMs < BUSY_MEMORY_MS;
    this.measuredAtMs = nowMs;
    this.idleMs = idleMs;
    return true;
  }
}
