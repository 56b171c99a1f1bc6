import { LimitEstimate } from './limit-estimate.js';
import { Onset, type Sighting } from './onset.js';
import type { Pressure } from './pressure.js';
import type { RouteLoad } from './route-load.js';
import type { Ticket } from './ticket.js';

export type LimitProof = 'none' | 'early' | 'full';

const LIFT_AFTER_MS = 3000;
const DOUBTS_TO_RELEASE = 4;
/** A slow route's first answers are its quickest, so for a moment it too seems to be getting slower. */
const LATE_TO_JOIN = 6;

/**
 * The running requests. Routes whose latency has risen share one concurrency limit, since they may share a
 * pool; every other route runs freely.
 */
export class Slots {
  inFlight = 0;
  completed = 0;
  private estimate: LimitEstimate | undefined;
  /** The limited routes, each with the doubts that its latest windows cast on that. */
  private readonly routes = new Map<RouteLoad, number>();
  private readonly onset = new Onset();
  private taken = 0;
  private reachedAtMs = 0;
  private completedAtMs = 0;

  /** `regroup` is called when a route comes under the limit or leaves it. */
  constructor(
    private readonly pressure: Readonly<Pressure>,
    private readonly regroup: () => void,
  ) {}

  get limit(): number | undefined {
    return this.estimate && Math.round(this.estimate.limit);
  }

  /** Whether a queue at the limit shows overload. Until the limit proves to help, it may be the only cause. */
  get proof(): LimitProof {
    if (this.estimate?.phase !== 'opening') return 'full';
    return this.estimate.backlogSeen || this.pressure.loopBusy ? 'early' : 'none';
  }

  /** Whether a request of a limited route may start. Ask only for one that wants to. */
  hasRoom(nowMs: number): boolean {
    if (!this.estimate || this.taken < Math.round(this.estimate.limitAt(nowMs))) return true;
    this.reachedAtMs = nowMs;
    return false;
  }

  take(ticket: Ticket, nowMs: number): void {
    const { load } = ticket.entrant;
    ticket.state = 'running';
    ticket.sinceMs = nowMs;
    load.running.add(ticket);
    this.inFlight++;
    if (load.limited) this.taken++;
  }

  free(ticket: Ticket): void {
    const { load } = ticket.entrant;
    ticket.state = 'done';
    load.running.remove(ticket);
    this.inFlight--;
    if (load.limited) this.taken--;
  }

  /** Frees the slot and learns from the latency. */
  complete(ticket: Ticket, nowMs: number, waiting: number): void {
    const { contended, longTurns } = this.pressure;
    const { load } = ticket.entrant;
    this.free(ticket);
    this.completed++;
    const blocked = this.estimate !== undefined && this.reachedAtMs > ticket.sinceMs;
    // Handlers that compute after an await escape the pacer, and only the limit can shorten their turns.
    const jammed = longTurns;
    if (load.limited) {
      if (jammed) this.reachedAtMs = nowMs;
      this.completedAtMs = nowMs;
      this.estimate?.sample(load, ticket.sinceMs, nowMs, this.reachedAtMs);
    }
    load.noteOrder(nowMs - ticket.sinceMs, nowMs);
    if (!load.limited) this.watchOnset(load, nowMs - ticket.sinceMs, nowMs, waiting);
    if (!load.sample(nowMs - ticket.sinceMs, nowMs, contended || blocked || jammed)) return;
    this.freeHeld(load, ticket.sinceMs);
    if (load.limited) this.reconsider(load, nowMs);
    else if (
      load.saturated ||
      (load.risen && (contended || (blocked && (load.trusted || load.lateInTurn >= LATE_TO_JOIN)))) ||
      (jammed && !load.settled)
    ) {
      this.restrict(load, nowMs);
    }
  }

  /** Lifts a limit that nobody meets or that does no good, and frees slots when all of them are held and none comes back. */
  review(nowMs: number): void {
    if (!this.estimate) return;
    const lift = this.estimate.disproved || nowMs - this.reachedAtMs > LIFT_AFTER_MS;
    for (const load of this.routes.keys()) {
      if (lift) this.release(load);
      else if (nowMs - this.completedAtMs > load.holdMs / 2) this.freeHeld(load, nowMs);
    }
  }

  private watchOnset(load: RouteLoad, latencyMs: number, nowMs: number, waiting: number): void {
    const { estimate, onset } = this;
    const sighting = onset.sample(load, latencyMs, nowMs, this.inFlight + waiting);
    if (sighting) {
      for (const route of onset.routes) if (!route.limited) this.restrict(route, nowMs, sighting);
    } else if (estimate && load.fallsBehind && Math.abs(latencyMs / estimate.latestMs - 1) < 0.3) {
      // It waits as long as the limited routes do, so it stands in their queue.
      this.restrict(load, nowMs);
    }
  }

  private freeHeld(load: RouteLoad, asOfMs: number): void {
    const { running, holdMs } = load;
    while (running.oldest && running.oldest.sinceMs < asOfMs - holdMs) this.free(running.oldest);
  }

  private restrict(load: RouteLoad, nowMs: number, sighting: Sighting = load): void {
    this.estimate ??= new LimitEstimate(sighting, this.pressure, nowMs);
    load.borrow(this.estimate.firstBaselineMs);
    this.reachedAtMs = this.completedAtMs = nowMs;
    this.routes.set(load, 0);
    load.limited = true;
    this.taken += load.running.length;
    this.regroup();
  }

  private reconsider(load: RouteLoad, nowMs: number): void {
    const { phase, limit, meanMs } = this.estimate!;
    // Even its quickest answers take far longer than the others': it is slow by nature.
    if (phase === 'steady' && !load.trusted && load.leastMs > 3 * meanMs) {
      load.rebase(load.latencyMs);
      return this.release(load);
    }
    // The requests from before the limit are ending in no order, or as fast as ever: they stood in no queue.
    const { loopBusy, longTurns } = this.pressure;
    const unqueued = ((!load.risen || this.estimate!.thinsOut) && !loopBusy) || (load.settled && !longTurns);
    const mistaken = phase === 'opening' && unqueued && load.running.length > 2 * limit;
    // A route that is well while others fill the limit does not share their trouble.
    const well =
      phase === 'steady' && load.settled && [...this.routes.keys()].some((other) => other.queuesAt(nowMs));
    const doubts = mistaken || well ? this.routes.get(load)! + (mistaken ? 2 : 1) : 0;
    this.routes.set(load, doubts);
    if (doubts >= DOUBTS_TO_RELEASE) this.release(load);
  }

  private release(load: RouteLoad): void {
    this.routes.delete(load);
    load.limited = false;
    this.taken -= load.running.length;
    if (this.routes.size === 0) this.estimate = undefined;
    this.regroup();
  }
}
