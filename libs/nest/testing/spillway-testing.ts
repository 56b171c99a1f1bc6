import { ConfigError } from '../../core/config/config-error.js';
import type { StoredResponse } from '../../core/deferral/stored.js';
import type { Level } from '../../core/events/event-map.js';
import { degradesAt } from '../../core/features/feature.js';
import { parseDuration, type Duration } from '../../core/time/duration.js';
import type { SpillwayOptions } from '../options.js';
import { Replayer } from '../rungs/replayer.js';
import { SpillwayRuntime, type RuntimeFactory } from '../runtime.js';
import { CapturedQueue } from './captured-queue.js';

export interface DeferredRequest {
  /** Such as `POST /orders`. */
  route: string;
  method: string;
  url: string;
  body: Buffer;
}

/** Controls an app's Spillway in a test. Get it from the testing module: `app.get(SpillwayTesting)`. */
export class SpillwayTesting implements RuntimeFactory {
  private nowMs = Date.now();
  private readonly queue = new CapturedQueue();
  private readonly pinned = new Set<string>();
  private built: SpillwayRuntime | undefined;

  /** The requests that got a 202 and have not yet run, oldest first. */
  get deferred(): DeferredRequest[] {
    return this.queue.waiting.map(({ route, request: { method, url, body } }) => ({
      route,
      method,
      url,
      body,
    }));
  }

  /** Moves the clock of limits, lockouts, the cache and overrides. It otherwise stands still. */
  advance(by: Duration): void {
    this.nowMs += parseDuration(by);
  }

  /** Features that follow the level do so at once. At `overloaded`, every request but a critical one is shed. */
  setLevel(level: Level): void {
    const { health, admission, features, enabled } = this.runtime;
    admission.force(enabled && level === 'overloaded');
    health.force(level);
    for (const { name, priority, degradeAbove } of features.list()) {
      if (degradeAbove || this.pinned.has(name)) continue;
      void (degradesAt(level, priority) ? features.degrade(name) : features.auto(name));
    }
  }

  degrade(feature: string): void {
    void this.runtime.features.degrade(feature);
    this.pinned.add(feature);
  }

  restore(feature: string): void {
    void this.runtime.features.restore(feature);
    this.pinned.add(feature);
  }

  /** Runs the oldest `count` deferred requests through the app, and gives their responses. Default: all. */
  replay(count = Infinity): Promise<StoredResponse[]> {
    const replayer = new Replayer(this.runtime);
    return this.queue.run(count, (request) => replayer.replay(request));
  }

  /** With `false`, every request goes straight to its handler. */
  protect(enabled: boolean): void {
    this.runtime.enabled = enabled;
    this.runtime.forgetRefusals();
    this.setLevel(this.runtime.health.level);
  }

  /** Back to how the app booted: whole budgets, an empty cache and queue, a normal level, protection on. */
  reset(): void {
    const { engine, cache, features } = this.runtime;
    engine.clear();
    cache.local.clear();
    this.queue.clear();
    this.pinned.clear();
    for (const { name } of features.list()) void features.auto(name);
    this.protect(true);
    this.setLevel('normal');
  }

  /** The module calls this. The app's Redis options are dropped, and the machine's load plays no part. */
  createRuntime(options: SpillwayOptions): SpillwayRuntime {
    const { limiter, cache, defer } = options;
    const redis = undefined;
    const local = {
      ...options,
      redis,
      limiter: { ...limiter, redis },
      cache: { ...cache, redis },
      defer: { ...defer, redis },
    };
    this.built = new SpillwayRuntime(local, { clock: () => this.nowMs, deferrer: this.queue });
    this.setLevel('normal');
    return this.built;
  }

  private get runtime(): SpillwayRuntime {
    if (this.built) return this.built;
    throw new ConfigError([], 'needs SpillwayModule.forRoot() among the imports', 'SpillwayTestingModule');
  }
}
