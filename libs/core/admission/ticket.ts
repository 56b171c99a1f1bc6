import type { PriorityName } from '../events/event-map.js';
import type { Lane } from './lane.js';
import type { RouteLoad } from './route-load.js';

/** A request at the gate. At most one of its methods is called, once, perhaps before `enter` returns. */
export interface Entrant {
  readonly priority: PriorityName;
  readonly load: RouteLoad;
  readonly hasRung: boolean;
  /** Run it. */
  start(): void;
  /** It is shed, but there is capacity for its rung. */
  degrade(): void;
  /** It is shed: answer 503. */
  refuse(): void;
}

/** One request's place in admission. Callers only hand it back. */
export class Ticket {
  state: 'waiting' | 'running' | 'degraded' | 'done' = 'done';
  /** The event-loop turn in which it started. */
  turn = 0;
  lane: Lane | undefined = undefined;
  older: Ticket | undefined = undefined;
  newer: Ticket | undefined = undefined;

  constructor(
    readonly entrant: Entrant,
    /** When it entered its present state. */
    public sinceMs: number,
  ) {}
}
