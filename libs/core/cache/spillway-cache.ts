import { deserialize, serialize } from 'node:v8';
import { LRUCache } from 'lru-cache';
import { z } from 'zod';
import { parseConfig } from '../config/config-error.js';
import { cachePolicyFields, type CachePolicy, type CachePolicyOptions } from './cache-policy.js';
import type { Content } from './entry.js';
import { packTags, type Tags } from './tags.js';
import type { Hit, TieredCache } from './tiered-cache.js';

export interface CacheGetOptions extends CachePolicyOptions {
  /** Names by which `invalidate` can remove this value. */
  tags?: Tags;
}

const getSchema = z.strictObject({ ...cachePolicyFields, tags: z.custom<Tags>().optional() });
const targetSchema = z
  .strictObject({ key: z.string().optional(), tags: z.custom<Tags>().optional() })
  .refine(({ key, tags }) => key !== undefined || tags !== undefined, 'needs a key or tags');

/** A caller stops waiting for others' loads after this many were invalidated under it. */
const MAX_JOINS = 3;

/** The cache behind `@CacheFallback`, for services. */
export class SpillwayCache {
  private readonly policies = new LRUCache<string, CachePolicy>({ max: 1000 });

  constructor(private readonly cache: TieredCache) {}

  /**
   * The value under `key`, from the cache or else from `load`, which with a `ttl` runs once at a time
   * for a key. An older copy answers if `load` is slow or throws anything but a 4xx. Every caller gets a
   * structured clone of its own: dates and maps survive, and classes become plain objects.
   */
  async get<Value>(
    key: string,
    load: () => Value | Promise<Value>,
    options: CacheGetOptions = {},
  ): Promise<Value> {
    if (typeof key !== 'string') throw new TypeError(`A cache key must be a string, not ${typeof key}`);
    const policy = this.policyOf(options);
    const slot = `value:${key}`;
    // Without a ttl this read only serves a fallback, but it also learns of invalidations before the load begins.
    const hit = await this.cache.read(slot, policy);
    const young = hit?.young ? readCopy<Value>(hit) : undefined;
    if (young) return young.value;

    const loading = this.load(slot, packTags(key, options.tags), policy, load);
    const fallback = async () => readCopy<Value>(await this.cache.read(slot, policy));
    let timer: NodeJS.Timeout | undefined;
    const late = new Promise<Value>((resolve) => {
      const serve = () => fallback().then((copy) => copy && resolve(copy.value));
      if (hit) timer = setTimeout(() => void serve(), policy.timeout);
    });
    try {
      return await Promise.race([loading.then(valueOf<Value>), late]);
    } catch (error) {
      const copy = isClientError(error) ? undefined : await fallback();
      if (copy === undefined) throw error;
      return copy.value;
    } finally {
      clearTimeout(timer);
    }
  }

  /**
   * Removes values and route answers, stale copies included, from every instance. A route's key is its
   * path. If Redis is away, this instance still drops its copies, and the promise rejects.
   */
  async invalidate(target: string | { key?: string; tags?: Tags }): Promise<void> {
    const given = typeof target === 'string' ? { key: target } : target;
    const { key, tags } = parseConfig(targetSchema, given, 'SpillwayCache.invalidate');
    await this.cache.invalidate(packTags(key, tags));
  }

  /** Reading the options would take half of a hit's time. */
  private policyOf(options: CacheGetOptions): CachePolicy {
    const spelling = `${options.ttl}|${options.stale}|${options.timeout}|${Object.keys(options).join()}`;
    let policy = this.policies.get(spelling);
    if (policy === undefined)
      this.policies.set(spelling, (policy = parseConfig(getSchema, options, 'SpillwayCache.get')));
    return policy;
  }

  private async load(
    slot: string,
    tags: string,
    policy: CachePolicy,
    origin: () => unknown,
  ): Promise<Content> {
    for (let joins = 0; joins < MAX_JOINS; joins++) {
      const pending = this.cache.pending(slot);
      if (pending === undefined) break;
      const outcome = await pending.outcome;
      if (outcome.kind === 'loaded') return outcome.entry;
      if (outcome.kind === 'failed') throw outcome.error;
      if (outcome.kind === 'unshared') break;
    }

    const load = this.cache.begin(slot, tags, policy);
    try {
      const content = { headers: {}, body: serialize(await origin()) };
      if (content.body.length <= this.cache.maxEntryBytes) {
        load.succeed(content);
      } else {
        load.abandon();
        await this.cache.remove(slot);
      }
      return content;
    } catch (error) {
      load.fail(error);
      if (meansGone(statusOf(error))) await this.cache.remove(slot);
      throw error;
    }
  }
}

/** An answer after which an old copy must not be shown. */
export function meansGone(status: number): boolean {
  return status === 403 || status === 404 || status === 410;
}

function valueOf<Value>({ body }: Content): Value {
  // Buffers in a deserialized value are views of the input, which must stay as it is.
  return deserialize(Buffer.from(body)) as Value;
}

/** A copy that does not open, such as one that a newer Node wrote, is no copy. */
function readCopy<Value>(hit: Hit | undefined): { value: Value } | undefined {
  try {
    return hit && { value: valueOf(hit.entry) };
  } catch {
    return undefined;
  }
}

function statusOf(error: unknown): number {
  return Number((error as { status?: unknown } | undefined)?.status);
}

function isClientError(error: unknown): boolean {
  return statusOf(error) >= 400 && statusOf(error) < 500;
}
