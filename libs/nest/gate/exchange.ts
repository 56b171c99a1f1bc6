import { AsyncResource } from 'node:async_hooks';
import type { IncomingMessage, ServerResponse } from 'node:http';
import type { Socket } from 'node:net';
import type { Entrant, RouteLoad, Ticket } from '../../core/admission/admission.js';
import type { PriorityName, RequestEvent, Rung } from '../../core/events/event-map.js';
import type { Passage } from '../guard/passage.js';
import type { FrameworkRequest, Responder } from '../platform/platform.js';
import type { Route } from '../routes/route.js';
import type { BodyTap } from './body-tap.js';

// Registered, so that the CommonJS and ES module builds find each other's exchanges.
const EXCHANGE = Symbol.for('spillway.exchange');

type Carrier = { [EXCHANGE]?: Exchange; raw?: Carrier };

/** The exchange of Node's request, or of a framework's. */
export function exchangeOf(req: object): Exchange | undefined {
  return ((req as Carrier).raw ?? (req as Carrier))[EXCHANGE];
}

export type Dispatch = (req: IncomingMessage, res: ServerResponse) => void;

export interface Doorman {
  admit(exchange: Exchange): void;
  turnAway(exchange: Exchange): void;
  closed(exchange: Exchange): void;
}

/** Responses that wait behind another on their connection, which get no `close` of their own if it drops. */
const pipelined = new WeakMap<Socket, Set<Exchange>>();

/** One request, from the gate to the end of its response. */
export class Exchange implements Entrant {
  /** As it arrived, whatever the framework makes of it. */
  readonly url: string;
  ticket: Ticket | undefined;
  /** Admission control has no room for it, and it goes on only to reach a rung. */
  shed = false;
  /** A deferred request that the worker is running. Its limits have been charged. */
  replay = false;
  /** Server-sent events, which no shutdown should wait for. */
  readonly endless: boolean;
  streamed = false;
  closed = false;
  rung: Rung = 'live';
  cause: RequestEvent['cause'];
  tap: BodyTap | undefined;
  /** What to do in place of routing it, once the app's CORS hook has run. */
  afterCors: ((req: FrameworkRequest, responder: Responder, next: () => void) => void) | undefined;
  passage: Passage | undefined;
  private closers: (() => void)[] | undefined;

  constructor(
    private readonly doorman: Doorman,
    readonly req: IncomingMessage,
    readonly res: ServerResponse,
    /** Hands the request to the framework. */
    public dispatch: Dispatch,
    /** The gate's guess, until the guard knows. */
    public route: Route | undefined,
    readonly load: RouteLoad,
    readonly arrivedAt: number,
  ) {
    this.url = req.url ?? '/';
    this.endless = route?.handler.streams === 'events';
    (req as Carrier)[EXCHANGE] = this;
    res.on('close', () => this.close());
    if (res.socket === null) this.watchConnection(req.socket);
  }

  get priority(): PriorityName {
    return this.route?.plan.priority ?? 'normal';
  }

  get hasRung(): boolean {
    return this.route?.hasRung ?? false;
  }

  start(): void {
    this.doorman.admit(this);
  }

  degrade(): void {
    this.shed = true;
    this.doorman.admit(this);
  }

  refuse(): void {
    this.doorman.turnAway(this);
  }

  /** Tracing sets a request's context as it arrives, and a request that waits must still run in it. */
  keepAsyncContext(): void {
    const { dispatch } = this;
    const scope = new AsyncResource('SpillwayRequest');
    this.dispatch = (req, res) => scope.runInAsyncScope(dispatch, undefined, req, res);
  }

  onClose(closer: () => void): void {
    if (this.closed) closer();
    else (this.closers ??= []).push(closer);
  }

  private close(): void {
    if (this.closed) return;
    this.closed = true;
    this.doorman.closed(this);
    if (this.closers) for (const closer of this.closers) closer();
  }

  private watchConnection(socket: Socket): void {
    let waiting = pipelined.get(socket);
    if (waiting === undefined) {
      const exchanges = (waiting = new Set());
      pipelined.set(socket, exchanges);
      socket.once('close', () => exchanges.forEach((exchange) => exchange.close()));
    }
    waiting.add(this);
    this.onClose(() => waiting.delete(this));
  }
}
