import { z } from 'zod';
import { parseConfig } from '../config/config-error.js';
import { count, duration } from '../config/fields.js';
import { formatDuration, parseDuration } from '../time/duration.js';
import { type AdmissionEnv, nodeEventLoop } from './event-loop.js';
import { JamWatch } from './jam-watch.js';
import { Pacer } from './pacer.js';
import { Pressure } from './pressure.js';
import { RouteLoad } from './route-load.js';
import { RungBudget } from './rung-budget.js';
import { SlowStart } from './slow-start.js';
import { Slots } from './slots.js';
import { type Entrant, Ticket } from './ticket.js';
import { WaitingRoom } from './waiting-room.js';

export type { AdmissionEnv, Entrant, RouteLoad, Ticket };

export const admissionSchema = z.strictObject({
  /** How many requests may wait. Default 10,000. */
  maxQueue: count.optional(),
  /** How long a request may wait while the service is not overloaded. Default `'5s'`. */
  maxWait: duration.transform(formatDuration).optional(),
});
export type AdmissionOptions = z.input<typeof admissionSchema>;

export interface AdmissionStats {
  queued: number;
  inFlight: number;
  /** The concurrency limit of the saturated routes, if there are any. */
  limit: number | undefined;
}

const REVIEW_MS = 10;
const HAND_OVER_ABOVE_MS = 25;
const WARM_AFTER_REQUESTS = 100;
const REFUSALS_PER_STEP = 32;

/** Decides which requests run, wait or are shed. It sheds only when a queue stands and keeps growing. */
export class Admission {
  private readonly maxQueue: number;
  private readonly room: WaitingRoom;
  private readonly pacer: Pacer;
  private readonly rungs = new RungBudget();
  private readonly pressure = new Pressure();
  private readonly slots = new Slots(this.pressure, () => {
    this.room.regroup(this.slots.inFlight);
    this.watch();
  });
  private readonly slowStart = new SlowStart();
  private readonly jams = new JamWatch();
  private forced: boolean | undefined;
  private watching = false;

  constructor(
    options: AdmissionOptions = {},
    private readonly env: AdmissionEnv = nodeEventLoop(),
  ) {
    const { maxQueue = 10_000, maxWait = '5s' } = parseConfig(admissionSchema, options, 'admission');
    this.maxQueue = maxQueue;
    this.room = new WaitingRoom(parseDuration(maxWait));
    this.pacer = new Pacer(env, {
      pending: () => this.pending(),
      step: (nowMs) => this.step(nowMs),
      endTurn: (nowMs) => this.rungs.charge(nowMs),
    });
  }

  get shedding(): boolean {
    return this.forced ?? this.room.shedding;
  }

  stats(): AdmissionStats {
    return { queued: this.room.length, inFlight: this.slots.inFlight, limit: this.slots.limit };
  }

  /** Makes the latency record of one route. */
  track(): RouteLoad {
    return new RouteLoad();
  }

  enter(entrant: Entrant): Ticket {
    const nowMs = this.env.clock();
    const ticket = new Ticket(entrant, nowMs);
    if (this.forced === true && entrant.priority !== 'critical') {
      if (entrant.hasRung) entrant.degrade();
      else entrant.refuse();
    } else if (this.forced !== undefined || (this.isNext(entrant, nowMs) && this.pacer.allowsDirect(nowMs))) {
      this.start(ticket, nowMs);
    } else {
      this.room.add(ticket, this.slots.inFlight);
      if (this.room.length > this.maxQueue) this.shed(this.room.last(), nowMs).refuse();
      this.watch();
      this.wake();
    }
    return ticket;
  }

  /** The response has closed. A request that is still waiting never starts. Safe to repeat. */
  leave(ticket: Ticket): void {
    if (ticket.state === 'waiting') return this.room.remove(ticket);
    if (ticket.state !== 'running') return this.exempt(ticket);
    const nowMs = this.env.clock();
    this.jams.completed(nowMs);
    this.slowStart.refund();
    this.slots.complete(ticket, nowMs, this.room.length);
    // Not where the next request would end within this turn too: such a chain would not let the turn end.
    const { limited, baselineMs } = ticket.entrant.load;
    if (
      limited &&
      (baselineMs > HAND_OVER_ABOVE_MS || !this.pressure.shedding) &&
      ticket.turn !== this.pacer.turn
    )
      this.env.soon(this.handOver);
    this.wake();
  }

  /** Frees the slot of a request whose duration says nothing about load. A waiting request keeps its place. */
  exempt(ticket: Ticket): void {
    if (ticket.state === 'degraded') this.rungs.free(ticket, this.env.clock());
    if (ticket.state !== 'running') return;
    this.slots.free(ticket);
    this.wake();
  }

  /** A connection was accepted, and more may be waiting. */
  accepted(): void {
    this.pacer.accepted();
  }

  /** For tests: `true` sheds all but critical requests, `false` starts all at once, `undefined` ends that. */
  force(shedding: boolean | undefined): void {
    this.forced = shedding;
  }

  /** Ends admission control: waiting requests start now, and later ones at once. */
  stop(): void {
    this.forced = false;
    for (let ticket = this.room.next(true); ticket; ticket = this.room.next(true)) {
      this.room.remove(ticket);
      this.start(ticket, this.env.clock());
    }
  }

  private isNext({ load }: Entrant, nowMs: number): boolean {
    return load.limited ? this.room.length === 0 && this.slots.hasRoom(nowMs) : this.room.unlimited === 0;
  }

  private start(ticket: Ticket, nowMs: number): void {
    ticket.turn = this.pacer.turn;
    this.slowStart.count();
    this.slots.take(ticket, nowMs);
    ticket.entrant.start();
  }

  private shed(ticket: Ticket, nowMs: number): Entrant {
    ticket.lane!.recordShed(nowMs);
    this.room.remove(ticket);
    return ticket.entrant;
  }

  private startable(nowMs: number): Ticket | undefined {
    return this.room.next(this.room.length > this.room.unlimited && this.slots.hasRoom(nowMs));
  }

  private pending(): number {
    if (this.room.length === 0) return 0;
    const nowMs = this.env.clock();
    return (this.startable(nowMs) && this.slowStart.allows) || this.room.overdue(nowMs)
      ? this.room.length
      : 0;
  }

  private wake(): void {
    if (this.pending() > 0) this.pacer.arm();
  }

  private tick(nowMs: number): void {
    this.jams.tick(nowMs);
    this.slowStart.tick(nowMs, this.jams.jammedAtMs);
  }

  private step(nowMs: number): boolean {
    this.rungs.charge(nowMs);
    this.tick(nowMs);
    if (!this.pacer.hasTime(nowMs)) return false;
    for (let refusals = 0; refusals < REFUSALS_PER_STEP; refusals++) {
      const overdue = this.room.overdue(nowMs);
      if (!overdue) break;
      const entrant = this.shed(overdue, nowMs);
      if (this.rungs.allows(overdue, nowMs)) {
        this.rungs.take(overdue, this.env.clock());
        entrant.degrade();
        return true;
      }
      entrant.refuse();
    }
    const ticket = this.startable(nowMs);
    if (!ticket || !this.slowStart.allows) return false;
    if (this.pacer.yields(ticket.sinceMs, nowMs) && ticket.entrant.priority !== 'critical') return false;
    this.room.remove(ticket);
    this.start(ticket, this.env.clock());
    return true;
  }

  /** Refills a slot at once. Refilled only between turns, requests would all wait together, then all compute. */
  private readonly handOver = () => {
    const nowMs = this.env.clock();
    const ticket = this.startable(nowMs);
    if (!ticket?.entrant.load.limited || this.pacer.accepting) return;
    this.room.remove(ticket);
    this.start(ticket, nowMs);
  };

  /** The timer runs only while something waits or is limited. */
  private watch(): void {
    if (this.watching) return;
    this.watching = true;
    const nowMs = this.env.clock();
    this.jams.resume(nowMs);
    this.slowStart.resume(nowMs);
    this.env.delay(this.review, REVIEW_MS);
  }

  private readonly review = () => {
    const nowMs = this.env.clock();
    this.watching = false;
    this.tick(nowMs);
    this.room.review(nowMs, this.slots.completed >= WARM_AFTER_REQUESTS, this.slots.proof);
    this.pressure.review(nowMs, this.room, this.jams.jammedAtMs);
    if (this.pressure.measureIdle(nowMs, this.env.idleMs())) this.rungs.review(this.pressure.idleShare);
    this.wake();
    this.slots.review(nowMs);
    if (
      this.room.length > 0 ||
      this.pressure.contended ||
      this.pressure.shedding ||
      this.slots.limit !== undefined
    )
      this.watch();
  };
}
