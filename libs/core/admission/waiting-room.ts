import { PRIORITIES } from '../events/event-map.js';
import { Lane } from './lane.js';
import type { LimitProof } from './slots.js';
import type { Ticket } from './ticket.js';

/** How long a request waits in overload, which leaves its rung time to answer within 100 ms. */
const SHEDDING_WAIT_MS = 30;

const LATE_MS = 100;
/** While others are shed, only a critical request is worth running after this long. */
const BEHIND_WAIT_MS = 1000;

/** The queue: for each priority, a lane for limited routes and a lane for the rest. */
export class WaitingRoom {
  length = 0;
  /** How many wait for the event loop alone. */
  unlimited = 0;
  /** In the order served. */
  private readonly lanes = PRIORITIES.flatMap((_, rank) => [new Lane(rank, true), new Lane(rank, false)]);

  constructor(private readonly maxWaitMs: number) {}

  get shedding(): boolean {
    return this.lanes.some((lane) => lane.overloaded);
  }

  get contended(): boolean {
    return this.lanes.some((lane) => !lane.limited && (lane.growing || lane.overloaded));
  }

  add(ticket: Ticket, inFlight: number): void {
    const { priority, load } = ticket.entrant;
    ticket.state = 'waiting';
    ticket.lane = this.lanes[2 * PRIORITIES.indexOf(priority) + (load.limited ? 0 : 1)]!;
    ticket.lane.add(ticket, inFlight);
    this.length++;
    if (!load.limited) this.unlimited++;
  }

  remove(ticket: Ticket): void {
    ticket.state = 'done';
    ticket.lane!.tickets.remove(ticket);
    this.length--;
    if (!ticket.lane!.limited) this.unlimited--;
  }

  /** The request to start next. */
  next(hasRoom: boolean): Ticket | undefined {
    for (const lane of this.lanes)
      if (lane.tickets.length > 0 && (hasRoom || !lane.limited)) return lane.next;
    return undefined;
  }

  /** The oldest of the least important, which gives way when the room is full. */
  last(): Ticket {
    return this.lanes.findLast((lane) => lane.tickets.length > 0)!.tickets.oldest!;
  }

  /** A request that has waited too long. Behind an overloaded lane there is no point in waiting either. */
  overdue(nowMs: number): Ticket | undefined {
    let loopOverloaded = false;
    let limitOverloaded = false;
    for (const lane of this.lanes) {
      if (lane.limited) limitOverloaded ||= lane.overloaded;
      else loopOverloaded ||= lane.overloaded;
      const hopeless = loopOverloaded || (lane.limited && limitOverloaded);
      const { oldest } = lane.tickets;
      const waitMs = hopeless ? SHEDDING_WAIT_MS : lane.behind && lane.rank > 0 ? BEHIND_WAIT_MS : Infinity;
      if (oldest && nowMs - oldest.sinceMs >= Math.min(waitMs, this.maxWaitMs)) return oldest;
    }
    return undefined;
  }

  review(nowMs: number, warm: boolean, proof: LimitProof): void {
    // While an old backlog drains every limited lane stands still, but only the last is sure to be too much.
    const last = proof === 'early' && this.lanes.findLast((lane) => lane.limited && lane.tickets.length > 0);
    for (const lane of this.lanes) {
      lane.review(nowMs, warm && (!lane.limited || proof === 'full' || lane === last));
    }
    const { shedding } = this;
    for (const lane of this.lanes)
      lane.behind = shedding && nowMs - (lane.tickets.oldest?.sinceMs ?? nowMs) > LATE_MS;
  }

  /** Moves requests whose route has come under the limit, or left it. */
  regroup(inFlight: number): void {
    const waiting: Ticket[] = [];
    for (const { tickets } of this.lanes) {
      for (let ticket = tickets.oldest; ticket; ticket = ticket.newer) waiting.push(ticket);
    }
    if (waiting.every(({ lane, entrant }) => lane!.limited === entrant.load.limited)) return;
    for (const ticket of waiting) this.remove(ticket);
    for (const ticket of waiting.toSorted((a, b) => a.sinceMs - b.sinceMs)) this.add(ticket, inFlight);
  }
}
