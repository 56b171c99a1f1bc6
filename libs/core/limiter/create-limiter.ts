import { parseConfig } from '../config/config-error.js';
import { callback } from '../config/fields.js';
import { SpillwayEvents } from '../events/spillway-events.js';
import { namespaceField, namespaceFor } from '../redis/namespace.js';
import type { RedisTarget } from '../redis/target.js';
import { monotonicClock, type Clock } from '../time/clock.js';
import type { Duration } from '../time/duration.js';
import { engineSchema, LimitEngine } from './engine.js';
import { Limiter } from './limiter.js';

export interface LimiterOptions {
  /** Without it, limits are kept in this process. */
  redis?: RedisTarget;
  /** Required with `redis`, so that two apps never share budgets. */
  namespace?: string;
  /** For the in-process store. Redis has its own clock. */
  clock?: Clock;
  /** How long to wait for Redis before deciding from this instance's share. Default: `'50ms'`. */
  deadline?: Duration;
  /** The most keys to keep in this process. Default: 300,000. */
  maxKeys?: number;
}

const schema = engineSchema.extend({ namespace: namespaceField, clock: callback<Clock>().optional() });

/** A limiter that owns its connection. */
export class StandaloneLimiter extends Limiter {
  constructor(
    engine: LimitEngine,
    /** Tells, with `redis` events, when Redis is lost and found. */
    readonly events: SpillwayEvents,
  ) {
    super(engine);
  }

  close(): Promise<void> {
    return this.engine.close();
  }
}

/** Builds an engine from options that a user wrote. `where` names the caller in errors. */
export function createEngine(options: LimiterOptions, events: SpillwayEvents, where: string): LimitEngine {
  const { clock = monotonicClock, namespace, ...rest } = parseConfig(schema, options, where);
  return new LimitEngine({ ...rest, clock, events, namespace: namespaceFor(namespace, [rest.redis], where) });
}

/** A limiter for use without Nest. Close it when done. */
export function createLimiter(options: LimiterOptions = {}): StandaloneLimiter {
  const events = new SpillwayEvents();
  return new StandaloneLimiter(createEngine(options, events, 'createLimiter'), events);
}
