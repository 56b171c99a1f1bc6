import { randomUUID } from 'node:crypto';
import type { SpillwayEvents } from '../events/spillway-events.js';
import { lua as redisLua } from '../redis/lua.generated.js';
import { RedisLink, RedisUnavailableError } from '../redis/redis-link.js';
import { Script } from '../redis/script.js';
import type { RedisClient, RedisTarget } from '../redis/target.js';
import { monotonicClock } from '../time/clock.js';
import { orAfter } from '../time/or-after.js';
import { giveBack, type Check, type Maybe, type Reading, type Verdict } from './check.js';
import { isSlot } from './held-slots.js';
import { KnownRefusals, REFUSAL_TRUSTED_MS } from './known-refusals.js';
import { Leases } from './leases.js';
import { lua } from './lua.generated.js';
import { Outage } from './outage.js';
import { RedisStore, type StoreListener } from './redis-store.js';
import { decideInStages } from './stages.js';
import type { Tally } from './tally.js';

const presenceScript = new Script(`${redisLua.clock}\n${lua.presence}`);
const PRESENCE_MS = 5000;

export interface SharedCountsOptions {
  target: RedisTarget;
  namespace: string;
  deadlineMs: number;
  maxKeys: number;
  events: SpillwayEvents;
}

/** Counts that a fleet shares: from memory where that is safe, else from Redis, else from this instance's share. */
export class SharedCounts implements StoreListener {
  readonly link: RedisLink;
  /** How many instances were alive when Redis last answered. */
  instances = 1;
  private readonly instanceId = randomUUID();
  private readonly presenceKey: string;
  private readonly store: RedisStore;
  private readonly refusals = new KnownRefusals(monotonicClock);
  private readonly leases: Leases;
  private readonly outage: Outage;

  constructor({ target, namespace, deadlineMs, maxKeys, events }: SharedCountsOptions) {
    this.presenceKey = `spillway:${namespace}:instances`;
    this.link = new RedisLink({
      target,
      role: 'limiter',
      deadlineMs,
      events,
      probe: (client) => this.beat(client),
    });
    this.store = new RedisStore(this.link, `spillway:${namespace}:l1:`, this);
    this.leases = new Leases(this.store, monotonicClock);
    this.outage = new Outage(maxKeys, monotonicClock);
  }

  /** `waitMs`, when given, is less than the link's deadline: what is left of a request's time for Redis. */
  consume(checks: readonly Check[], waitMs?: number): Maybe<Verdict> {
    if (!checks.some(isLeased)) return this.consumeExactly(checks, waitMs);

    const leased: Reading[] = [];
    const rest = checks.filter((check) => {
      const reading = isLeased(check) ? this.leases.take(check) : undefined;
      return reading === undefined || !leased.push(reading);
    });
    if (rest.length === 0) return { allowed: true, readings: leased };
    const exact = this.consumeExactly(rest, waitMs);
    if (exact instanceof Promise) {
      for (const check of rest)
        if (isLeased(check) && check.cost > 0) this.leases.refill(check, this.instances);
    }
    return decideInStages([() => exact], leased);
  }

  learn(checks: readonly Check[], tallies: readonly Tally[], count: number): void {
    for (let index = 0; index < checks.length; index++) {
      const [check, tally] = [checks[index]!, tallies[index]!];
      this.refusals.learn(check, tally, tally.taken < count);
      this.outage.learn(check, tally);
    }
  }

  decideWithoutRedis(checks: readonly Check[]): Verdict {
    return this.knownRefusal(checks, Infinity) ?? this.outage.decide(checks, this.instances);
  }

  async forget(check: Check): Promise<void> {
    const done = await this.store.forget(check);
    for (const memory of [this.refusals, this.leases, this.outage]) memory.forget(check);
    if (!done)
      throw new RedisUnavailableError('Redis is unavailable, so only this instance has forgotten the caller');
  }

  clear(): void {
    for (const memory of [this.refusals, this.leases, this.outage]) memory.clear();
  }

  async close(): Promise<void> {
    this.store.flush();
    await this.link.run((client) => client.zrem(this.presenceKey, this.instanceId)).catch(() => {});
    await this.link.close();
    this.clear();
  }

  private consumeExactly(checks: readonly Check[], waitMs: number | undefined): Maybe<Verdict> {
    const { state } = this.link;
    if (state === 'down' || state === 'closed') return this.decideWithoutRedis(checks);
    const known = this.knownRefusal(checks, REFUSAL_TRUSTED_MS);
    if (known) return known;
    const verdict =
      this.link.cluster && checks.length > 1 ? this.consumeByShard(checks) : this.store.consume(checks);
    return waitMs === undefined ? verdict : this.hurry(Promise.resolve(verdict), checks, waitMs);
  }

  /** Callers' own limits come first, so that a caller who is refused never touches a shared one. */
  private consumeByShard(checks: readonly Check[]): Maybe<Verdict> {
    const shards = new Map<number, Check[]>();
    for (const check of checks) {
      const shard = this.store.shardOf(check.key);
      shards.set(shard, [...(shards.get(shard) ?? []), check]);
    }
    return decideInStages([...shards.values()].map((part) => () => this.store.consume(part)));
  }

  private async hurry(verdict: Promise<Verdict>, checks: readonly Check[], waitMs: number): Promise<Verdict> {
    const inTime = await orAfter(verdict, waitMs);
    if (inTime) return inTime;
    void verdict.then(({ readings }) => giveBack(readings.filter(isSlot)));
    return this.decideWithoutRedis(checks);
  }

  private knownRefusal(checks: readonly Check[], trustedMs: number): Verdict | undefined {
    let verdict: Verdict | undefined;
    for (const check of checks) {
      const reading = this.refusals.find(check, trustedMs);
      if (reading) (verdict ??= { allowed: false, readings: [] }).readings.push(reading);
    }
    return verdict;
  }

  private async beat(client: RedisClient): Promise<void> {
    const alive = await presenceScript.run(client, [this.presenceKey], [this.instanceId, PRESENCE_MS]);
    this.instances = alive as number;
  }
}

function isLeased(check: Check): boolean {
  return check.meter.rule.lease;
}
