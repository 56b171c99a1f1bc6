import { Chain } from './chain.js';
import { LatencyWindow } from './latency-window.js';
import type { Ticket } from './ticket.js';

/** Fewer requests than this are no backlog, however slow they are. */
const FEW_IN_FLIGHT = 16;
/** A route that usually takes this long is waiting for something to happen, not for capacity. */
const LONG_POLL_MS = 2000;
const RISES_TO_SATURATE = 3;
const WINDOWS_TO_LEARN = 4;
const ANSWERS_TO_GUESS = 3;
const FRESH_MS = 500;

/** The latency at which a route is busy enough to lose no throughput. */
export const targetMsFor = (baselineMs: number) => 2 * baselineMs + 10;

/**
 * One route's latency. A route is saturated when its latency keeps rising while its throughput does not:
 * a slow route, a step in a dependency's latency and a jump in concurrency all lack that sign.
 */
export class RouteLoad {
  readonly running = new Chain<Ticket>();
  /** Whether its requests count towards the concurrency limit. */
  limited = false;
  /** Its latency when nothing queues. NaN until it has answered. */
  baselineMs = NaN;
  /** Mean latency, throughput and least latency in the last window. */
  latencyMs = 0;
  perMs = 0;
  leastMs = 0;
  /** In the last window its requests stood in a queue somewhere behind the gate. */
  risen = false;
  /** How many of its latest answers were slow, and came in about the order of their requests, as from a queue. */
  lateInTurn = 0;
  rungsInFlight = 0;
  rungLimit = 16;
  private window: LatencyWindow | undefined;
  private runningAtFirstLate = 0;
  private firstAnswers = 0;
  private measured = false;
  private probed = false;
  private calmWindows = 0;
  private rises = 0;
  private markMs = 0;
  private perMsAtFirstRise = 0;

  get targetMs(): number {
    return targetMsFor(this.baselineMs);
  }

  /** After this long, a request that others have overtaken is taken for a stream or a long poll. */
  get holdMs(): number {
    return Math.max(this.limited ? 400 : 1000, 4 * this.targetMs || 0, 2 * this.latencyMs);
  }

  get saturated(): boolean {
    return this.rises >= RISES_TO_SATURATE;
  }

  /** Its latency is at a baseline that was seen in calm, or measured under a cut limit. */
  get settled(): boolean {
    return this.trusted && this.latencyMs < 1.25 * this.baselineMs + 4;
  }

  /** Until then, the baseline is a guess from requests that may all have queued. */
  get trusted(): boolean {
    return this.learned || this.probed;
  }

  /** Its requests stand in a queue, and it has answered lately enough to tell. */
  queuesAt(nowMs: number): boolean {
    return this.risen && nowMs - this.window!.startMs < FRESH_MS;
  }

  /** Takes a latency that was measured under a cut limit. */
  rebase(baselineMs: number): void {
    this.baselineMs = baselineMs;
    this.probed = true;
  }

  private get learned(): boolean {
    return this.calmWindows >= WINDOWS_TO_LEARN;
  }

  /** Call it for each completion, before `sample`. */
  noteOrder(latencyMs: number, nowMs: number): void {
    if (this.firstAnswers < ANSWERS_TO_GUESS) {
      this.baselineMs = ((this.baselineMs || 0) * this.firstAnswers + latencyMs) / ++this.firstAnswers;
    }
    const late = latencyMs > 1.5 * this.baselineMs + 8 && this.baselineMs < LONG_POLL_MS;
    const inTurn = late && latencyMs > 0.6 * (nowMs - (this.running.oldest?.sinceMs ?? nowMs));
    this.lateInTurn = inTurn ? this.lateInTurn + 1 : 0;
    if (this.lateInTurn === 1) this.runningAtFirstLate = this.running.length;
  }

  /** Its last answers came late and in turn, while several requests arrived for each. */
  get fallsBehind(): boolean {
    return this.lateInTurn >= 3 && this.running.length - this.runningAtFirstLate >= 3 * this.lateInTurn - 1;
  }

  /** A route that has only ever answered from behind a queue takes the baseline of those that share it. */
  borrow(baselineMs: number): void {
    this.firstAnswers = ANSWERS_TO_GUESS;
    if (!this.trusted) this.baselineMs = this.measured ? Math.min(this.baselineMs, baselineMs) : baselineMs;
  }

  /** Records a completion, and says whether it closed a window. `contended`: requests are piling up at the gate. */
  sample(latencyMs: number, nowMs: number, contended: boolean): boolean {
    const inFlight = this.running.length;
    const window = (this.window ??= new LatencyWindow(nowMs, inFlight));
    const slowAboveMs = this.learned ? 1.6 * this.baselineMs + 8 : this.measured ? this.targetMs : NaN;
    window.add(latencyMs, slowAboveMs);
    if (!window.isFull(nowMs, inFlight)) return false;

    this.window = new LatencyWindow(nowMs, inFlight);
    const beforeMs = this.measured ? Math.max(this.baselineMs, this.latencyMs) : NaN;
    this.latencyMs = window.totalMs / window.samples;
    this.leastMs = window.leastMs;
    this.perMs = window.samples / (nowMs - window.startMs);
    // Until the baseline is known, one quick answer shows that the slow ones may be slow by nature.
    const slow = (this.learned ? this.latencyMs : window.leastMs) > slowAboveMs;
    const growth = window.growth(inFlight);
    const flat = this.latencyMs < 1.3 * beforeMs;
    const pilingUp = contended && !this.learned && !flat && growth > 1 && window.leastMs > this.latencyMs / 2;
    this.risen = ((slow && window.queued) || pilingUp) && !(this.baselineMs >= LONG_POLL_MS);
    this.measured = true;
    if (this.limited || this.latencyMs <= slowAboveMs || this.latencyMs < this.markMs / 4) {
      this.rises = this.markMs = 0;
    } else if (!this.risen) {
      this.rises = Math.max(0, this.rises - 1);
      if (this.rises === 0) this.markMs = 0;
    } else if (window.leastSlowMs > 1.3 * this.markMs) {
      this.countRise(window.leastSlowMs, growth);
    }
    if (!this.limited && !contended && growth < 0.25 && growth > -0.75) this.learn();
    // A baseline that was first taken behind a backlog is too high.
    else if (!this.trusted) this.baselineMs = Math.min(this.baselineMs, this.latencyMs);
    return true;
  }

  private countRise(markMs: number, growth: number): void {
    if (this.running.length < Math.max(FEW_IN_FLIGHT, 0.7 * this.perMs * this.latencyMs)) return;
    if (this.rises === 0 || this.perMs > 2 * this.perMsAtFirstRise) {
      this.rises = 0;
      this.perMsAtFirstRise = this.perMs;
    }
    this.rises += growth > 2 ? 1.5 : 1;
    this.markMs = markMs;
  }

  /** Quick at first; then slow, so that a creeping backlog does not pass for normal. */
  private learn(): void {
    const changeMs = this.latencyMs - this.baselineMs;
    if (++this.calmWindows <= WINDOWS_TO_LEARN) this.baselineMs += changeMs / this.calmWindows;
    else this.baselineMs += Math.min(changeMs, this.targetMs) / 100;
  }
}
