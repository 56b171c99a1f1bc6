import { LRUCache } from 'lru-cache';
import { SpillwayEvents } from '../../core/events/spillway-events.js';
import { meterId, type Meter, type Verdict } from '../../core/limiter/check.js';
import { createEngine, type LimiterOptions } from '../../core/limiter/create-limiter.js';
import type { LimitEngine } from '../../core/limiter/engine.js';
import { compileRule } from '../../core/limiter/rule.js';
import { storedKey } from '../../core/limiter/stored-key.js';
import { logEvents } from '../log.js';

/** `ThrottlerStorageRecord` of @nestjs/throttler. Its times are in seconds. */
export interface ThrottlerRecord {
  totalHits: number;
  timeToExpire: number;
  isBlocked: boolean;
  timeToBlockExpire: number;
}

interface Throttler {
  ttl: number;
  limit: number;
  blockDuration: number;
  /** Enforces the limit. */
  hits: Meter;
  /** Only keeps time: `X-RateLimit-Reset` counts down from the first hit of a window. */
  window: Meter;
}

const MOST = 1e12;

const seconds = (ms: number) => Math.ceil(ms / 1000);

function throttlerOf(name: string, ttl: number, limit: number, blockDuration: number): Throttler {
  const period = `${Math.max(1, Math.ceil(ttl))}ms`;
  const rate = `${Math.min(MOST, Math.max(1, Math.floor(limit)))}/${period}`;
  const lockout = blockDuration > 0 ? `${Math.ceil(blockDuration)}ms` : undefined;
  const hits = { ...compileRule({ rate, lockout }), lockoutClears: true };
  const window = compileRule({ rate: `${MOST}/${period}`, algorithm: 'fixed-window', shadow: true });
  const budget = `throttler.${storedKey(name)}`;
  return {
    ttl,
    limit,
    blockDuration,
    hits: { id: meterId(budget, hits), rule: hits },
    window: { id: meterId(budget, window), rule: window },
  };
}

/** A storage for `@nestjs/throttler`, with Spillway's batching and its behaviour when Redis is away. */
export class SpillwayThrottlerStorage {
  /** Tells, with `redis` events, when Redis is lost and found. */
  readonly events = new SpillwayEvents();
  private readonly engine: LimitEngine;
  private readonly throttlers = new LRUCache<string, Throttler>({ max: 1000 });

  constructor(options: LimiterOptions = {}) {
    logEvents(this.events);
    this.engine = createEngine(options, this.events, 'SpillwayThrottlerStorage');
  }

  /** `ttl` and `blockDuration` are in milliseconds. */
  async increment(
    key: string,
    ttl: number,
    limit: number,
    blockDuration: number,
    name: string,
  ): Promise<ThrottlerRecord> {
    if (limit < 1) {
      return {
        totalHits: 1,
        timeToExpire: seconds(ttl),
        isBlocked: true,
        timeToBlockExpire: seconds(blockDuration || ttl),
      };
    }
    const { hits, window } = this.throttler(name, ttl, limit, blockDuration);
    const stored = storedKey(key);
    const checks = [
      { meter: hits, key: stored, cost: 1 },
      { meter: window, key: stored, cost: 1 },
    ];
    return record(await this.engine.decide(checks), hits.rule.limit);
  }

  /** Nest calls this when the app closes. */
  onApplicationShutdown(): Promise<void> {
    return this.engine.close();
  }

  private throttler(name: string, ttl: number, limit: number, blockDuration: number): Throttler {
    const last = this.throttlers.get(name);
    if (last?.ttl === ttl && last.limit === limit && last.blockDuration === blockDuration) return last;
    const id = `${name}\n${ttl} ${limit} ${blockDuration}`;
    const throttler = this.throttlers.get(id) ?? throttlerOf(name, ttl, limit, blockDuration);
    this.throttlers.set(id, throttler).set(name, throttler);
    return throttler;
  }
}

function record({ allowed, readings: [hits, window] }: Verdict, limit: number): ThrottlerRecord {
  return {
    totalHits: allowed ? limit - hits!.remaining : limit + 1,
    timeToExpire: seconds((window ?? hits!).resetAfterMs),
    isBlocked: !allowed,
    timeToBlockExpire: allowed ? 0 : seconds(hits!.retryAfterMs!),
  };
}
