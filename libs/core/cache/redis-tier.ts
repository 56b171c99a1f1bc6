import type { SpillwayEvents } from '../events/spillway-events.js';
import { digest } from '../limiter/stored-key.js';
import { lua as redisLua } from '../redis/lua.generated.js';
import { RedisLink } from '../redis/redis-link.js';
import { Script, wholeSlot, type ScriptArgument } from '../redis/script.js';
import type { RedisClient, RedisTarget } from '../redis/target.js';
import type { Clock } from '../time/clock.js';
import { sizeOf, type Entry } from './entry.js';
import type { LocalTier } from './local-tier.js';
import { lua } from './lua.generated.js';

const script = (body: string) => new Script([redisLua.clock, lua.log, body].join('\n'));
const READ = script(lua.read);
const WRITE = script(lua.write);
const INVALIDATE = script(lua.invalidate);
const CATCH_UP = script(lua['catch-up']);

export const LEASE_MS = 1000;
/** No answer waits for a write, so it gets longer than a read. */
const WRITE_DEADLINE_MS = 250;
/** Of a Redis with `maxmemory`, the most that the cache takes, so that limits and the queue keep room. */
const MAX_PART_OF_REDIS = 0.25;

/** A point in Redis's log of invalidations. */
export interface LogPosition {
  readonly epoch: string;
  readonly seq: number;
}

/** `tick` is the local tier's as the reply arrived: the next reply may bury tags before this one is used. */
interface Answer<Result> {
  result: Result;
  tick: number;
}

type Reply<Result> = [epoch: Buffer, seq: number, missed: Buffer | null, result: Result];
type StoredEntry = [
  version: Buffer,
  ageMs: number,
  leftMs: number,
  tags: Buffer,
  headers: Buffer,
  body: Buffer,
];

export interface RedisTierOptions {
  target: RedisTarget;
  namespace: string;
  instanceId: string;
  deadlineMs: number;
  maxBytes: number;
  events: SpillwayEvents;
  clock: Clock;
}

/** The shared copies. Every reply also brings the local tier's tombstones up to date. */
export class RedisTier {
  readonly link: RedisLink;
  position: LogPosition = { epoch: '', seq: 0 };
  private readonly prefix: string;
  private readonly keys: string[];
  private maxBytes: number;

  constructor(
    private readonly options: RedisTierOptions,
    private readonly local: LocalTier,
  ) {
    const { target, namespace, deadlineMs, events } = options;
    this.prefix = `spillway:${namespace}:{${namespace}:cache1}:`;
    this.keys = wholeSlot(
      ...['meta', 'tombstones', 'readers', 'recency', 'sizes'].map((name) => this.prefix + name),
    );
    this.maxBytes = options.maxBytes;
    this.link = new RedisLink({
      target,
      role: 'cache',
      deadlineMs,
      events,
      probe: (client) => this.catchUp(client),
    });
  }

  /** Resolves to nothing when Redis has no entry, or has the one with `heldVersion`. */
  async read(key: string, heldVersion = ''): Promise<Answer<Entry> | undefined> {
    const args = [this.options.instanceId, LEASE_MS, digest(key), heldVersion];
    const { result: stored, tick } = await this.link.run((client) =>
      this.call<StoredEntry | null>(client, READ, args),
    );
    if (!stored) return undefined;
    const [version, ageMs, leftMs, tags, headers, body] = stored;
    const now = this.options.clock();
    const result = {
      version: version.toString(),
      tags: tags.toString(),
      headers: JSON.parse(headers.toString()) as Entry['headers'],
      body,
      storedAt: now - ageMs,
      expiresAt: now + leftMs,
    };
    return { result, tick };
  }

  /** Resolves to false if the entry has been invalidated since `loadedFrom`. */
  async write(key: string, entry: Entry, loadedFrom: LogPosition): Promise<boolean> {
    const { tags, version, headers, body, storedAt, expiresAt } = entry;
    const content = [tags, version, JSON.stringify(headers), body, Math.round(expiresAt - storedAt)];
    const args = [digest(key), loadedFrom.epoch, loadedFrom.seq, ...content, sizeOf(entry), this.maxBytes];
    return (await this.slowCall<number>(WRITE, args)) === 1;
  }

  /** Resolves to the other instances that hold a lease, each with the milliseconds left of it. */
  async invalidate(tags: string, onlyIfKey?: string): Promise<Map<string, number>> {
    const flat = await this.slowCall<(Buffer | number)[]>(INVALIDATE, [
      onlyIfKey ? digest(onlyIfKey) : '',
      tags,
    ]);
    const readers = new Map<string, number>();
    for (let at = 0; at < flat.length; at += 2) readers.set(String(flat[at]), flat[at + 1] as number);
    readers.delete(this.options.instanceId);
    return readers;
  }

  private async slowCall<Result>(lua: Script, args: ScriptArgument[]): Promise<Result> {
    const deadlineMs = Math.max(WRITE_DEADLINE_MS, this.options.deadlineMs);
    return (await this.link.run((client) => this.call<Result>(client, lua, args), deadlineMs)).result;
  }

  private async catchUp(client: RedisClient): Promise<void> {
    const redisLimit = (await this.call<number>(client, CATCH_UP, [])).result || Infinity;
    this.maxBytes = Math.min(this.options.maxBytes, Math.floor(redisLimit * MAX_PART_OF_REDIS));
  }

  private async call<Result>(
    client: RedisClient,
    lua: Script,
    args: ScriptArgument[],
  ): Promise<Answer<Result>> {
    const known = this.position;
    const reply = await lua.run(client, this.keys, [`${this.prefix}e:`, known.epoch, known.seq, ...args]);
    const [epochBytes, seq, missed, result] = reply as Reply<Result>;
    const epoch = epochBytes.toString();
    const repeatsAnEarlierReply =
      this.position !== known && epoch === this.position.epoch && seq <= this.position.seq;
    if (!repeatsAnEarlierReply && missed?.length !== 0) {
      if (missed) this.local.bury(missed.toString());
      else this.local.clear();
      this.position = { epoch, seq };
    }
    return { result, tick: this.local.tick };
  }
}
