import { randomUUID } from 'node:crypto';
import { z } from 'zod';
import { count, duration } from '../config/fields.js';
import type { EventMap } from '../events/event-map.js';
import type { SpillwayEvents } from '../events/spillway-events.js';
import type { Maybe } from '../limiter/check.js';
import { digest } from '../limiter/stored-key.js';
import type { Fleet } from '../redis/fleet.js';
import { redisTarget } from '../redis/target.js';
import type { Clock } from '../time/clock.js';
import { orAfter } from '../time/or-after.js';
import type { CachePolicy } from './cache-policy.js';
import type { Content, Entry } from './entry.js';
import { Load, type LoadOutcome } from './load.js';
import { LocalTier } from './local-tier.js';
import { ReadLease } from './read-lease.js';
import { RedisTier, type LogPosition } from './redis-tier.js';

const MIB = 1024 * 1024;

export const cacheSchema = z.strictObject({
  redis: redisTarget,
  deadline: duration.prefault('50ms'),
  localBytes: count.default(32 * MIB),
  redisBytes: count.default(128 * MIB),
  maxEntryBytes: count.default(4 * MIB),
});

/** How long a copy that is past its ttl answers without a look in Redis for a newer one. */
const RECHECK_MS = 250;
/** An unchanged fallback is stored again this often, not on every request. */
const REWRITE_MS = 1000;

export interface Hit {
  entry: Entry;
  ageMs: number;
  /** Within its ttl. */
  young: boolean;
  /** Young, and known not to have been invalidated. */
  fresh: boolean;
}

/** Redis as the shared truth, and local copies that answer first while they are known to be good. */
export class TieredCache {
  readonly maxEntryBytes: number;
  readonly local: LocalTier;
  private readonly reads = new Map<string, Promise<EventMap['cache']['tier'] | undefined>>();
  private readonly loads = new Map<string, Load>();
  private readonly lease: ReadLease;
  private readonly connect: (() => RedisTier) | undefined;
  private connected: RedisTier | undefined;
  private closed = false;

  constructor(
    options: z.output<typeof cacheSchema>,
    fleet: Fleet,
    private readonly events: SpillwayEvents,
    private readonly clock: Clock,
  ) {
    this.maxEntryBytes = options.maxEntryBytes;
    this.local = new LocalTier(options.localBytes);
    this.lease = new ReadLease(fleet, clock, () => this.reads.clear());
    events.on('redis', ({ role }) => role === 'cache' && this.lease.drop());
    const { redis: target, deadline: deadlineMs, redisBytes: maxBytes } = options;
    if (target === undefined) return;
    const { namespace, instanceId } = fleet;
    this.connect = () =>
      new RedisTier({ target, namespace, instanceId, deadlineMs, maxBytes, events, clock }, this.local);
  }

  /** Opened on first use, so that an app without a cache has no connection for one. */
  get redis(): RedisTier | undefined {
    return this.closed ? undefined : (this.connected ??= this.connect?.());
  }

  /** Never rejects. `waitMs` is what is left of a request's time for Redis. */
  read(key: string, policy: CachePolicy, waitMs?: number): Maybe<Hit | undefined> {
    const { redis } = this;
    if (redis === undefined || redis.link.state === 'down')
      return this.readLocal(key, policy, !redis, 'local');
    const now = this.clock();
    const copy = this.local.get(key, now);
    if (copy && this.lease.held(now)) {
      const hit = this.hit(copy.entry, policy, true, now);
      if (hit.young || now - copy.confirmedAt < RECHECK_MS) {
        this.events.emit('cache', { tier: 'local' });
        return hit;
      }
    }
    let read = this.reads.get(key) ?? this.refresh(redis, key, copy?.entry.version);
    if (waitMs !== undefined) read = orAfter(read, waitMs);
    return read.then((tier) => this.readLocal(key, policy, tier !== undefined, tier ?? 'local'));
  }

  /** The load that is under way for `key`, if others may wait for it. */
  pending(key: string): Load | undefined {
    return this.loads.get(key);
  }

  /** Call before asking the origin. `tags` come from `packTags`. */
  begin(key: string, tags: string, policy: CachePolicy): Load {
    const { tick } = this.local;
    const position = this.redis?.position;
    const load = new Load((content) => this.store(key, content, digest(key) + tags, policy, tick, position));
    // Without a ttl nobody may be given an answer that began before they asked.
    if (policy.ttl > 0) load.share(this.loads, key);
    return load;
  }

  /** Resolves once no connected instance can answer with the old value. Rejects if Redis could not be told. */
  async invalidate(tags: string): Promise<void> {
    this.local.bury(tags);
    this.lease.drop();
    const { redis } = this;
    if (redis) await this.lease.revoke(await redis.invalidate(tags));
  }

  /** Removes one entry, if there is one: a flood of 404s leaves no tombstones. Never rejects. */
  async remove(key: string): Promise<void> {
    const { redis } = this;
    try {
      if (this.local.get(key, this.clock())) await this.invalidate(digest(key));
      else if (redis?.link.up) await this.lease.revoke(await redis.invalidate(digest(key), key));
    } catch {
      // Redis is away, and the local copy is gone. The next such answer removes the shared one.
    }
  }

  async close(): Promise<void> {
    this.closed = true;
    await this.connected?.link.close();
  }

  private hit(entry: Entry, policy: CachePolicy, trusted: boolean, now: number): Hit {
    const ageMs = now - entry.storedAt;
    const young = ageMs < policy.ttl;
    return { entry, ageMs, young, fresh: young && trusted };
  }

  private readLocal(key: string, policy: CachePolicy, trusted: boolean, tier: EventMap['cache']['tier']) {
    const now = this.clock();
    const entry = this.local.get(key, now)?.entry;
    const hit =
      entry && now - entry.storedAt < policy.ttl + policy.stale
        ? this.hit(entry, policy, trusted, now)
        : undefined;
    this.events.emit('cache', { tier: hit ? tier : 'miss' });
    return hit;
  }

  /** Brings the local copy in line with Redis. Resolves to where the newest copy was, or to nothing on an outage. */
  private refresh(redis: RedisTier, key: string, heldVersion: string | undefined) {
    const granted = this.lease.request();
    const read = redis
      .read(key, heldVersion)
      .then(
        (found) => {
          granted();
          const now = this.clock();
          const copy = this.local.get(key, now);
          if (copy) copy.confirmedAt = now;
          if (found === undefined || (copy && copy.entry.storedAt > found.result.storedAt))
            return 'local' as const;
          this.local.set(key, found.result, now, found.tick);
          return 'redis' as const;
        },
        () => undefined,
      )
      .finally(() => this.reads.get(key) === read && this.reads.delete(key));
    this.reads.set(key, read);
    return read;
  }

  private store(
    key: string,
    content: Content,
    tags: string,
    policy: CachePolicy,
    tick: number,
    position: LogPosition | undefined,
  ): Maybe<LoadOutcome> {
    const now = this.clock();
    const held = this.local.get(key, now)?.entry;
    if (policy.ttl === 0 && held && now - held.storedAt < REWRITE_MS && held.body.equals(content.body)) {
      return { kind: 'unshared' };
    }
    const entry = {
      headers: content.headers,
      body: content.body,
      tags,
      version: randomUUID(),
      storedAt: now,
      expiresAt: now + policy.ttl + policy.stale,
    };
    const keep = (alive: boolean, fresh: boolean): LoadOutcome => {
      if (!alive) return { kind: 'superseded' };
      this.local.set(key, entry, now);
      return { kind: 'loaded', entry, fresh };
    };
    const { redis } = this;
    const aliveHere = () => this.local.alive(tags, tick);
    if (!redis?.link.up || !position || !aliveHere()) return keep(aliveHere(), !redis);
    return redis.write(key, entry, position).then(
      (alive) => keep(alive && aliveHere(), true),
      () => keep(aliveHere(), false),
    );
  }
}
