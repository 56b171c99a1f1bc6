import { LimitEstimate } from './limit-estimate.js';
import type { RouteLoad } from './route-load.js';
import type { Ticket } from './ticket.js';

const LIFT_AFTER_MS = 3000;
const SETTLED_WINDOWS = 4;

/**
 * The running requests. Routes whose latency has risen share one concurrency limit, since they may share a
 * pool; every other route runs freely.
 */
export class Slots {
  inFlight = 0;
  completed = 0;
  private estimate: LimitEstimate | undefined;
  /** The limited routes, each with its run of settled windows. */
  private readonly routes = new Map<RouteLoad, number>();
  private taken = 0;
  private reachedAtMs = 0;
  private completedAtMs = 0;

  /** `regroup` is called when a route comes under the limit or leaves it. */
  constructor(private readonly regroup: () => void) {}

  get limit(): number | undefined {
    return this.estimate && Math.round(this.estimate.limit);
  }

  /** Whether a request of a limited route may start. Ask only for one that wants to. */
  hasRoom(nowMs: number): boolean {
    if (this.taken < (this.limit ?? Infinity)) return true;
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

  /** Frees the slot and learns from the latency. `contended`: requests are piling up for the event loop. */
  complete(ticket: Ticket, nowMs: number, contended: boolean): void {
    const { load } = ticket.entrant;
    this.free(ticket);
    this.completed++;
    if (load.limited) {
      this.completedAtMs = nowMs;
      this.estimate?.sample(load, ticket.sinceMs, nowMs, this.reachedAtMs);
    }
    if (!load.sample(nowMs - ticket.sinceMs, nowMs, contended)) return;
    this.freeHeld(load, ticket.sinceMs);
    if (load.limited) this.reconsider(load);
    else if (load.saturated || (load.risen && (contended || this.reachedAtMs > ticket.sinceMs))) {
      this.restrict(load, nowMs);
    }
  }

  /** Lifts a limit that nobody meets, and frees slots when all of them are held and none comes back. */
  review(nowMs: number): void {
    if (nowMs - this.reachedAtMs > LIFT_AFTER_MS) for (const load of this.routes.keys()) this.release(load);
    for (const load of this.routes.keys()) {
      if (nowMs - this.completedAtMs > load.holdMs / 2) this.freeHeld(load, nowMs);
    }
  }

  private freeHeld(load: RouteLoad, asOfMs: number): void {
    const { running, holdMs } = load;
    while (running.oldest && running.oldest.sinceMs < asOfMs - holdMs) this.free(running.oldest);
  }

  private restrict(load: RouteLoad, nowMs: number): void {
    this.estimate ??= new LimitEstimate(load, nowMs);
    this.reachedAtMs = this.completedAtMs = nowMs;
    this.routes.set(load, 0);
    load.limited = true;
    this.taken += load.running.length;
    this.regroup();
  }

  /** A route that is well while others fill the limit does not share their trouble. */
  private reconsider(load: RouteLoad): void {
    const well =
      load.settled && this.estimate?.steady && [...this.routes.keys()].some((other) => other.risen);
    const windows = well ? this.routes.get(load)! + 1 : 0;
    this.routes.set(load, windows);
    if (windows >= SETTLED_WINDOWS) this.release(load);
  }

  private release(load: RouteLoad): void {
    this.routes.delete(load);
    load.limited = false;
    this.taken -= load.running.length;
    if (this.routes.size === 0) this.estimate = undefined;
    this.regroup();
  }
}
