import type { Load } from '../../core/cache/load.js';
import type { Hit } from '../../core/cache/tiered-cache.js';
import type { RequestEvent } from '../../core/events/event-map.js';
import type { Maybe } from '../../core/limiter/check.js';
import { orAfter } from '../../core/time/or-after.js';
import type { Passage } from '../guard/passage.js';
import type { CacheRung as Rung } from '../routes/route.js';
import type { SpillwayRuntime } from '../runtime.js';
import { CacheFill } from './cache-fill.js';
import { cacheKey } from './cache-key.js';
import { cachedAnswer } from './cacheable.js';

/** A request stops waiting for others' loads after this many were invalidated under it. */
const MAX_JOINS = 3;

/** `@CacheFallback`. Its methods give `true` when they have answered the request. */
export class CacheRung {
  constructor(private readonly runtime: SpillwayRuntime) {}

  /** `live`: if the cache does not answer, the route's own handler will, and its answer may be stored. */
  consult(passage: Passage, rung: Rung, live: boolean): Maybe<boolean> {
    const { cache, versioning, options } = this.runtime;
    const { method } = passage.exchange.req;
    const key = method === 'GET' || method === 'HEAD' ? cacheKey(passage, rung, versioning) : undefined;
    if (key === undefined) return false;

    const { stop } = passage;
    const use = (hit: Hit | undefined): Maybe<boolean> => {
      if (hit && (stop || hit.young)) return this.serve(passage, hit, stop?.cause);
      return live && this.load(passage, rung, key, 0);
    };
    if (!stop && rung.ttl === 0) return use(undefined);
    const hit = cache.read(key, rung, passage.redisTimeLeft(options.cache.deadline));
    return hit instanceof Promise ? hit.then(use) : use(hit);
  }

  private serve(passage: Passage, hit: Hit, cause: RequestEvent['cause']): true {
    const degraded = hit.fresh ? cause && 'cached' : 'stale';
    this.runtime.gate.exempt(passage.exchange);
    passage.answer(
      cachedAnswer(hit, degraded, passage.req.headers['if-none-match']),
      degraded ?? 'live',
      cause,
    );
    return true;
  }

  private load(passage: Passage, rung: Rung, key: string, joins: number): Maybe<boolean> {
    const pending = joins < MAX_JOINS ? this.runtime.cache.pending(key) : undefined;
    if (pending) return this.join(passage, rung, key, pending, joins);
    new CacheFill(this.runtime, passage, rung, key).watch();
    return false;
  }

  private async join(
    passage: Passage,
    rung: Rung,
    key: string,
    pending: Load,
    joins: number,
  ): Promise<boolean> {
    const { cache, gate } = this.runtime;
    const fallBack = async (cause: 'timeout' | 'error') => {
      const hit = await cache.read(key, rung);
      return hit !== undefined && this.serve(passage, hit, cause);
    };
    gate.exempt(passage.exchange);
    const inTime = await orAfter(pending.outcome, rung.timeout);
    if (inTime === undefined && (await fallBack('timeout'))) return true;

    const outcome = inTime ?? (await pending.outcome);
    if (outcome.kind === 'loaded') {
      const { entry, fresh } = outcome;
      return this.serve(passage, { entry, ageMs: 0, young: true, fresh }, undefined);
    }
    if (passage.exchange.closed || (outcome.kind === 'failed' && (await fallBack('error')))) return true;
    // An answer that cannot be shared would otherwise make those who waited for it run one after another.
    return this.load(passage, rung, key, outcome.kind === 'unshared' ? MAX_JOINS : joins + 1);
  }
}
