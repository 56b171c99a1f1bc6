const LEAST_MS = 25;
const SAMPLES = 16;
const SAMPLES_IN_A_FLOOD = 6;

/** A route's completions over a short time. "Slow" ones are over the threshold that `add` is given. */
export class LatencyWindow {
  samples = 0;
  totalMs = 0;
  leastMs = Infinity;
  leastSlowMs = Infinity;
  private slow = 0;
  private totalSlowMs = 0;

  constructor(
    readonly startMs: number,
    private readonly inFlightAtStart: number,
  ) {}

  /** Behind a queue, slow requests are many and equally slow. A long tail, or a long poll, is spread out. */
  get queued(): boolean {
    return (
      this.slow >= Math.min(SAMPLES, this.samples) / 2 && this.leastSlowMs > this.totalSlowMs / this.slow / 2
    );
  }

  add(latencyMs: number, slowAboveMs: number): void {
    this.samples++;
    this.totalMs += latencyMs;
    if (latencyMs < this.leastMs) this.leastMs = latencyMs;
    if (!(latencyMs > slowAboveMs)) return;
    this.slow++;
    this.totalSlowMs += latencyMs;
    if (latencyMs < this.leastSlowMs) this.leastSlowMs = latencyMs;
  }

  /** How many requests piled up for each that completed. */
  growth(inFlight: number): number {
    return (inFlight - this.inFlightAtStart) / this.samples;
  }

  /** A flood closes the window early: each millisecond lets in ten of backlog. */
  isFull(nowMs: number, inFlight: number): boolean {
    if (nowMs - this.startMs < LEAST_MS) return false;
    return this.samples >= (this.growth(inFlight) > 4 ? SAMPLES_IN_A_FLOOD : SAMPLES);
  }
}
