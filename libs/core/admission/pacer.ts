import type { AdmissionEnv } from './event-loop.js';

const TURN_MS = 3;
const LONGEST_TURN_MS = 50;
const DIRECT_STARTS = 64;
const STEPS = 32;
const STEPS_WHILE_ACCEPTING = 4;
const MOST_STEPS = 1024;
const COSTLY_TURN_MS = 1;
const PATIENCE_MS = 10;
const MOST_ACCEPTING_TURNS = 256;

export interface PacedWork {
  /** How many steps there is work for. */
  pending(): number;
  /** Runs at most one handler. Promises settle between steps, so the clock then shows what it cost. Says whether it ran one. */
  step(nowMs: number): boolean;
  endTurn(nowMs: number): void;
}

/**
 * Keeps event-loop turns short. Node's own queue is in the kernel, where nothing can be reordered; short
 * turns move it to where priorities apply, and let probes through.
 */
export class Pacer {
  /** libuv accepts one connection a turn, so while connections are waiting, turns must do little else. */
  accepting = false;
  /** Counts the turns that it has watched. */
  turn = 0;
  private acceptedThisTurn = false;
  private acceptingTurns = 0;
  private costlyTurnAtMs = -Infinity;
  private armed = false;
  private directUntilMs = -Infinity;
  private directStarts = 0;
  private stepsUsed = 0;
  private stepsUntilMs: number | undefined;
  private rearmedAtMs: number | undefined;

  constructor(
    private readonly env: AdmissionEnv,
    private readonly work: PacedWork,
  ) {}

  /** Whether a request may start without queuing. Turns are watched once in `TURN_MS`, not once a request. */
  allowsDirect(nowMs: number): boolean {
    if (this.accepting) return false;
    if (nowMs < this.directUntilMs && ++this.directStarts < DIRECT_STARTS) return true;
    if (this.armed) return false;
    this.directUntilMs = nowMs + TURN_MS;
    this.directStarts = 0;
    this.arm();
    return true;
  }

  /** Whether this turn has time for another step's work. */
  hasTime(nowMs: number): boolean {
    if (this.stepsUntilMs === undefined) {
      const elsewhereMs = nowMs - (this.rearmedAtMs ?? nowMs);
      // When other work makes turns long, requests still get half of the time.
      this.stepsUntilMs = nowMs + Math.min(LONGEST_TURN_MS, Math.max(TURN_MS, elsewhereMs));
    }
    return nowMs < this.stepsUntilMs;
  }

  /**
   * Whether a request that has waited since `sinceMs` must give way to new connections. Cheap ones soon stop
   * doing so: a client that gets no answers opens still more connections.
   */
  yields(sinceMs: number, nowMs: number): boolean {
    return this.yielding && nowMs - Math.max(sinceMs, this.costlyTurnAtMs) < PATIENCE_MS;
  }

  private get yielding(): boolean {
    return this.acceptedThisTurn && this.acceptingTurns < MOST_ACCEPTING_TURNS;
  }

  accepted(): void {
    this.accepting = this.acceptedThisTurn = true;
    this.arm();
  }

  arm(): void {
    if (this.armed) return;
    this.armed = true;
    // Time ends a turn's work, not the count: it doubles for as long as the steps are all used.
    const least = this.yielding || this.acceptingTurns ? STEPS_WHILE_ACCEPTING : STEPS;
    const steps = Math.min(this.work.pending(), Math.max(least, 2 * this.stepsUsed), MOST_STEPS);
    this.stepsUsed = 0;
    for (let step = 0; step < steps; step++) this.env.defer(this.step);
    this.env.defer(this.endTurn);
  }

  private readonly step = () => {
    if (this.work.step(this.env.clock())) this.stepsUsed++;
  };

  private readonly endTurn = () => {
    const nowMs = this.env.clock();
    this.turn++;
    if (nowMs - (this.rearmedAtMs ?? nowMs) > COSTLY_TURN_MS) this.costlyTurnAtMs = nowMs;
    this.acceptingTurns = this.yielding ? this.acceptingTurns + 1 : 0;
    this.accepting = this.acceptedThisTurn;
    this.acceptedThisTurn = this.armed = false;
    this.stepsUntilMs = this.rearmedAtMs = undefined;
    this.work.endTurn(nowMs);
    if (!this.accepting && this.work.pending() === 0) return;
    this.rearmedAtMs = nowMs;
    this.arm();
  };
}
