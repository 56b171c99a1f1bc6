import type { Server } from 'node:http';
import type { ExecutionContext, VersioningOptions } from '@nestjs/common';
import { Admission } from '../core/admission/admission.js';
import { TieredCache } from '../core/cache/tiered-cache.js';
import { ConfigError } from '../core/config/config-error.js';
import type { Deferral, Deferrer } from '../core/deferral/deferral.js';
import type { RedisRole } from '../core/events/event-map.js';
import { SpillwayEvents } from '../core/events/spillway-events.js';
import { FeatureFlags } from '../core/features/feature-flags.js';
import { HealthMonitor } from '../core/health/health-monitor.js';
import { Shrink } from '../core/health/shrink.js';
import type { Maybe } from '../core/limiter/check.js';
import { LimitEngine } from '../core/limiter/engine.js';
import { Fleet } from '../core/redis/fleet.js';
import { monotonicClock, type Clock } from '../core/time/clock.js';
import { Callers } from './callers/callers.js';
import { Gate } from './gate/gate.js';
import { Checkpoint } from './guard/checkpoint.js';
import { LimitInspector } from './limits/inspector.js';
import { logEvents } from './log.js';
import { readOptions, type Settings, type SpillwayOptions } from './options.js';
import type { Platform } from './platform/platform.js';
import type { Handler } from './routes/discovery.js';
import { RouteTable } from './routes/route-table.js';
import { Route } from './routes/route.js';
import { Replayer } from './rungs/replayer.js';
import { statusEndpoint } from './rungs/status-endpoint.js';
import { MessageCallers } from './transports/message-caller.js';
import { enterMessage } from './transports/message-checkpoint.js';

/** How long closing the app waits for deferred requests that have started. */
const REPLAY_GRACE_MS = 10_000;

export interface HttpSide {
  server: Server;
  /** The Express or the Fastify instance. */
  app: object;
  platform: Platform;
  globalPrefix: string;
  versioning: VersioningOptions | undefined;
}

/** What a test puts in place of the real world. */
export interface Simulation {
  clock: Clock;
  deferrer: Deferrer;
}

/** The testing module provides one under this token. */
export interface RuntimeFactory {
  createRuntime(options: SpillwayOptions): SpillwayRuntime;
}
export const RUNTIME_FACTORY = 'SPILLWAY_RUNTIME_FACTORY';

/** The parts of one app's Spillway, and their life from boot to close. */
export class SpillwayRuntime {
  readonly options: Settings;
  readonly clock: Clock;
  readonly events = new SpillwayEvents();
  readonly redisUp = new Map<RedisRole, boolean>();
  readonly health: HealthMonitor;
  readonly admission: Admission;
  readonly callers: Callers;
  readonly gate: Gate;
  readonly routes: RouteTable;
  readonly fleet: Fleet;
  readonly features: FeatureFlags;
  readonly engine: LimitEngine;
  readonly cache: TieredCache;
  readonly limiter: LimitInspector;
  /** The BullMQ queue, when the app has a `@Defer` route and Redis. */
  deferral: Deferral | undefined;
  /** Where routes send what they defer. */
  deferrer: Deferrer | undefined;
  /** Only tests turn it off. */
  enabled = true;
  phase: 'starting' | 'ready' | 'stopping' = 'starting';
  /** Set by a graceful shutdown; the app's resources stay open until it settles. */
  drained: Promise<void> | undefined;
  private http: HttpSide | undefined;
  private checkpoint: Checkpoint | undefined;
  private messageCallers: MessageCallers | undefined;
  private draining: Promise<void> | undefined;
  private replaysEnded: Promise<void> | undefined;
  private readonly closers: (() => unknown)[] = [];

  constructor(
    options: SpillwayOptions | undefined,
    private readonly simulation?: Simulation,
  ) {
    const { events } = this;
    const clock = (this.clock = simulation?.clock ?? monotonicClock);
    this.deferrer = simulation?.deferrer;
    const settings = (this.options = readOptions(options));
    const { namespace } = settings;
    logEvents(events);
    events.on('redis', ({ role, up }) => this.redisUp.set(role, up));
    this.health = new HealthMonitor(settings.health, events, clock);
    this.admission = new Admission(settings.admission || {});
    if (settings.admission === false) this.admission.stop();
    this.callers = new Callers(settings, events);
    this.gate = new Gate(settings, this.admission, this.callers, events, clock);
    this.routes = new RouteTable(settings, this.callers, () => this.forgetRefusals());

    this.fleet = new Fleet(settings.redis, namespace, events);
    try {
      this.features = new FeatureFlags(settings.features, events, this.fleet, clock, this.health.signalNames);
    } catch (error) {
      void this.fleet.close();
      throw error;
    }
    const shrink = new Shrink(events, clock);
    this.engine = new LimitEngine({ ...settings.limiter, namespace, events, clock, shrink });
    this.cache = new TieredCache(settings.cache, this.fleet, events, clock);
    this.limiter = new LimitInspector(this.engine, this.routes, this.callers, () => this.forgetRefusals());
  }

  get versioning(): VersioningOptions | undefined {
    return this.http?.versioning;
  }

  get statusPath(): string {
    return this.options.defer.path ?? `/${this.http?.globalPrefix ?? ''}/spillway/jobs`.replace(/\/+/g, '/');
  }

  /** Checks the handlers' decorators, and puts the gate on the server. */
  attach(handlers: readonly Handler[], http: HttpSide): void {
    this.http = http;
    const probePaths = ['', '/live', '/ready'].map((suffix) => this.options.health.path + suffix);
    const routes = handlers.map(
      (handler) => new Route(handler, this.admission.track(), this.callers, probePaths),
    );
    for (const { degrade, priority, handler, limits, rungs, where } of routes) {
      if (degrade) this.features.declare(degrade.feature, priority);
      if (!handler.protected && limits.length + rungs.length > 0) {
        throw new ConfigError(
          [],
          'has limits or rungs, but `global` is false and it does not use SpillwayGuard',
          where,
        );
      }
    }
    this.routes.fill(routes, http.globalPrefix);
    this.checkpoint = new Checkpoint(this, http.platform);
    if (handlers.some(({ transport }) => transport !== 'http'))
      this.messageCallers = new MessageCallers(http.server, http.app);
    this.gate.install(http.server, http.platform, routes);
    http.server.once('listening', () => this.startDraining());
  }

  /** Waits for Redis for a second at most, and boots without it. */
  async start(): Promise<void> {
    const { options, events, routes } = this;
    if (options.redis === undefined && !this.simulation) {
      events.noticeOnce(
        'log',
        'No redis option: limits and the cache are kept in this process, and @Defer refuses.',
      );
    }
    if (this.http && !this.simulation) {
      const { token, path } = options.admin;
      events.noticeOnce(
        'log',
        token
          ? `The dashboard is at ${path}`
          : 'No admin.token: there is no dashboard, admin API or /metrics.',
      );
    }
    if (!this.simulation) this.health.start();
    const cacheLink = routes.all.some((route) => route.cache) ? this.cache.redis?.link : undefined;
    await Promise.all([
      this.engine.shared?.link.contacted,
      cacheLink?.contacted,
      this.simulation ? undefined : this.features.start(),
      this.openQueue(),
    ]);
    if (this.deferrer) this.gate.mount(statusEndpoint(this.statusPath, this.deferrer));

    if (
      this.http &&
      (options.policyFile ?? options.admin.token ?? options.metrics.registry ?? options.redis)
    ) {
      const { startOperations } = await import('./operations/operations.js');
      const operations = await startOperations(this);
      this.onClose(() => operations.stop());
    }
  }

  beforeGuards(context: ExecutionContext): Maybe<boolean> {
    if (!this.enabled) return true;
    if (context.getType() === 'http') return this.checkpoint?.beforeGuards(context) ?? true;
    return this.messageCallers === undefined || enterMessage(this, this.messageCallers, context);
  }

  /** Begins to run deferred requests. Only call it once the app can answer. */
  startDraining(): void {
    const { deferral, http } = this;
    if (deferral === undefined || http === undefined || this.phase === 'stopping') return;
    this.draining ??= http.platform.ready().then(() => deferral.start());
  }

  /** Fails readiness and starts no more deferred requests. Resolves when those under way are done, or after `maxMs`. */
  beginStopping(maxMs = REPLAY_GRACE_MS): Promise<void> {
    this.phase = 'stopping';
    this.gate.draining = true;
    return (this.replaysEnded ??= Promise.resolve(this.draining).then(() => this.deferral?.finish(maxMs)));
  }

  onClose(closer: () => unknown): void {
    this.closers.push(closer);
  }

  /** Drops the refusals that the gate and the guard repeat by themselves. */
  forgetRefusals(): void {
    this.gate.turnedAway.clear();
    this.checkpoint?.probation.clear();
  }

  async close(): Promise<void> {
    await this.beginStopping();
    this.health.stop();
    this.features.stop();
    this.admission.stop();
    this.forgetRefusals();
    await Promise.all([...this.closers.splice(0).map((closer) => closer()), this.deferral?.close()]);
    await Promise.all([this.engine.close(), this.cache.close(), this.fleet.close()]);
  }

  private async openQueue(): Promise<void> {
    const { defer: settings } = this.options;
    const deferring = this.routes.all.find((route) => route.defer);
    // With a secret, a deploy that drops its last @Defer route still answers for what is queued.
    if (
      settings.redis === undefined ||
      this.deferrer ||
      !this.http ||
      !(deferring ?? settings.secret?.length)
    )
      return;
    if (!settings.secret?.length) {
      const problem = 'is required, to seal stored requests; `openssl rand -hex 32` makes a good one';
      throw new ConfigError(['defer', 'secret'], problem, `${deferring!.where}: @Defer`);
    }
    const { Deferral } = await import('../core/deferral/deferral.js');
    const { engine, fleet, events } = this;
    const parts = { target: settings.redis, secrets: settings.secret, settings, engine, fleet, events };
    this.deferrer = this.deferral = await Deferral.open({ ...parts, host: new Replayer(this) });
  }
}
