import type { IncomingMessage, Server, ServerResponse } from 'node:http';
import type { Admission, RouteLoad } from '../../core/admission/admission.js';
import type { SpillwayEvents } from '../../core/events/spillway-events.js';
import { monotonicClock, type Clock } from '../../core/time/clock.js';
import { EXPOSED_HEADERS } from '../answers/limit-headers.js';
import { OVERLOAD, refusal } from '../answers/refusal.js';
import type { Callers } from '../callers/callers.js';
import type { Settings } from '../options.js';
import type { FrameworkRequest, Platform, Responder } from '../platform/platform.js';
import { PathMatcher } from '../routes/path-matcher.js';
import type { Route } from '../routes/route.js';
import { BodyTap } from './body-tap.js';
import type { Endpoint } from './endpoint.js';
import { Endpoints } from './endpoints.js';
import { Exchange, exchangeOf, type Dispatch, type Doorman } from './exchange.js';
import { makeReady, TurnedAway, type ReadyRefusal } from './turned-away.js';

const OVERLOADED = refusal(OVERLOAD);
const OVERLOADED_READY = makeReady(OVERLOADED, 'overload');
const UPLOAD_BYTES = 1024 * 1024;
const UNMATCHED = 'unmatched';

/** The first thing that a request meets: on the HTTP server, ahead of the framework and of body parsing. */
export class Gate implements Doorman {
  readonly turnedAway: TurnedAway;
  /** Asks clients to reconnect elsewhere after each answer. */
  draining = false;
  /** Requests under way, other than server-sent events. */
  inFlight = 0;
  /** The framework's own listener. */
  private framework: Dispatch = () => {};
  private readonly endpoints: Endpoints;
  private readonly unmatchedLoad: RouteLoad;
  private matcher = new PathMatcher([]);
  private defers = false;

  constructor(
    private readonly settings: Settings,
    private readonly admission: Admission,
    callers: Callers,
    private readonly events: SpillwayEvents,
    clock: Clock,
  ) {
    this.turnedAway = new TurnedAway(clock);
    this.unmatchedLoad = admission.track();
    this.endpoints = new Endpoints(callers, events, {
      open: (req, res, dispatch) => this.open(req, res, dispatch, undefined),
      queue: (exchange) => this.queue(exchange),
    });
  }

  mount(endpoint: Endpoint): void {
    this.endpoints.mount(endpoint);
  }

  install(server: Server, platform: Platform, routes: readonly Route[]): void {
    this.matcher = new PathMatcher(routes);
    this.defers = routes.some((route) => route.defer);
    const listeners = server.listeners('request') as Dispatch[];
    this.framework = (req, res) => {
      for (const listener of listeners) listener.call(server, req, res);
    };
    server.removeAllListeners('request');
    server.on('request', (req, res) => this.receive(req, res, this.framework));
    server.on('connection', () => this.admission.accepted());

    platform.use((req, res, next) => {
      const exchange = exchangeOf(req);
      if (exchange && req.headers.origin === undefined && !exchange.afterCors) return next();
      const responder = platform.responder(res);
      const proceed = () => this.pastCors(req, responder, next);
      // Fastify's `inject` and its second listener on localhost, and serverless wrappers, bypass the server.
      if (exchange) proceed();
      else this.receive(req.raw ?? (req as IncomingMessage), responder.raw, proceed);
    });
  }

  /** Sends a deferred request through the app. It has had its turn, so it does not queue. */
  replay(req: IncomingMessage, res: ServerResponse): void {
    const exchange = this.open(req, res, this.framework, this.matcher.find(req.method!, req.url!));
    exchange.replay = true;
    this.framework(req, res);
  }

  admit(exchange: Exchange): void {
    exchange.dispatch(exchange.req, exchange.res);
    if (exchange.streamed) this.exempt(exchange);
  }

  turnAway(exchange: Exchange): void {
    const { req, res } = exchange;
    exchange.rung = 'refused';
    exchange.cause = 'overload';
    if (req.headers.origin === undefined) return write(res, OVERLOADED_READY);
    exchange.afterCors = (_req, responder, next) => {
      // Without the header yet, CORS may be a Nest middleware, which runs between here and the guard.
      const corsMayFollow =
        exchange.route?.handler.protected && !responder.headers()['access-control-allow-origin'];
      if (corsMayFollow) next();
      else responder.send(OVERLOADED);
    };
    exchange.dispatch(req, res);
  }

  /** Frees the admission slot of a request that is waiting for something other than the app's work. */
  exempt(exchange: Exchange): void {
    if (exchange.ticket) this.admission.exempt(exchange.ticket);
  }

  closed(exchange: Exchange): void {
    const { res, route, ticket, priority, rung, cause, streamed, replay } = exchange;
    if (!exchange.endless) this.inFlight--;
    // A request that was cut short says nothing of how long the route takes.
    if (ticket && !res.writableEnded) this.admission.exempt(ticket);
    if (ticket) this.admission.leave(ticket);
    const status = res.headersSent || res.writableEnded ? res.statusCode : 499;
    const durationMs = monotonicClock() - exchange.arrivedAt;
    this.events.emit('request', {
      route: route?.id ?? UNMATCHED,
      priority,
      status,
      rung,
      cause,
      durationMs,
      streamed,
      replay,
    });
  }

  private receive(req: IncomingMessage, res: ServerResponse, dispatch: Dispatch): void {
    if (this.draining && req.httpVersionMajor === 1) res.setHeader('connection', 'close');
    const route = this.matcher.find(req.method!, req.url!);
    const endpoint = this.endpoints.find(req.url!);
    const appsOwn = endpoint && route?.handler.paths.some((path) => path.startsWith(endpoint.path));
    if (endpoint && !appsOwn) return this.endpoints.serve(endpoint, req, res, dispatch);

    const known = route && this.turnedAway.find(route, req);
    if (known && req.headers.origin === undefined) return this.repeatRefusal(route, res, known);

    const exchange = this.open(req, res, dispatch, route);
    if (route?.defer || (this.defers && (route?.ambiguous ?? true))) {
      exchange.tap = new BodyTap(req, this.settings.defer.maxBodyBytes);
    }
    if (route?.skip || this.settings.admission === false) return dispatch(req, res);
    this.queue(exchange);
  }

  private queue(exchange: Exchange): void {
    exchange.ticket = this.admission.enter(exchange);
    if (exchange.ticket.state === 'waiting') exchange.keepAsyncContext();
    else if (exchange.streamed) this.exempt(exchange);
  }

  private open(
    req: IncomingMessage,
    res: ServerResponse,
    dispatch: Dispatch,
    route: Route | undefined,
  ): Exchange {
    const exchange = new Exchange(
      this,
      req,
      res,
      dispatch,
      route,
      route?.load ?? this.unmatchedLoad,
      monotonicClock(),
    );
    const length = req.headers['content-length'];
    exchange.streamed =
      route?.handler.streams !== undefined || (length !== undefined && Number(length) > UPLOAD_BYTES);
    if (!exchange.endless) this.inFlight++;
    return exchange;
  }

  private repeatRefusal(route: Route, res: ServerResponse, known: ReadyRefusal): void {
    write(res, known);
    const { status, cause, limit } = known;
    const { priority } = route.plan;
    if (limit) this.events.emit('limit', limit);
    this.events.emit('request', {
      route: route.id,
      priority,
      status,
      rung: 'refused',
      cause,
      durationMs: 0,
      streamed: false,
      replay: false,
    });
  }

  private pastCors(req: FrameworkRequest, responder: Responder, next: () => void): void {
    const headers = req.headers.origin === undefined ? undefined : responder.headers();
    if (headers?.['access-control-allow-origin']) {
      const exposed = [headers['access-control-expose-headers'] ?? [], EXPOSED_HEADERS].flat().join(', ');
      responder.setHeader('access-control-expose-headers', exposed);
    }
    const afterCors = exchangeOf(req)?.afterCors;
    if (afterCors) afterCors(req, responder, next);
    else next();
  }
}

function write(res: ServerResponse, { status, headers, body }: ReadyRefusal): void {
  res.writeHead(status, headers);
  res.end(body);
}
