import { messageOf } from '../../config/config-error.js';
import type { SpillwayEvents } from '../../events/spillway-events.js';
import type { RedisLink } from '../../redis/redis-link.js';
import { Script } from '../../redis/script.js';
import type { RedisClient } from '../../redis/target.js';
import { monotonicClock } from '../../time/clock.js';
import { lua } from './lua.generated.js';
import { StoreUnavailableError, type Fields, type Store } from './store.js';

const ADD = new Script(lua.add);
const REMOVE = new Script(lua.remove);
const REPLACE = new Script(lua.replace);

/** Keys under `spillway:<namespace>:`. Every command touches one key, so a Cluster needs no hash tags. */
export class RedisStore implements Store {
  private readonly prefix: string;
  private offsetMs = 0;

  constructor(
    private readonly link: RedisLink,
    namespace: string,
    private readonly events: SpillwayEvents,
  ) {
    this.prefix = `spillway:${namespace}:`;
  }

  now(): number {
    return Math.floor(monotonicClock() + this.offsetMs);
  }

  async syncClock(): Promise<void> {
    const [seconds, microseconds] = await this.run((client) => client.time());
    this.offsetMs = Number(seconds) * 1000 + Number(microseconds) / 1000 - monotonicClock();
  }

  read(key: string): Promise<Fields> {
    return this.run((client) => client.hgetall(this.prefix + key));
  }

  async readField(key: string, field: string): Promise<string | undefined> {
    return (await this.run((client) => client.hget(this.prefix + key, field))) ?? undefined;
  }

  async write(key: string, fields: Fields, ttlMs?: number): Promise<void> {
    await this.run((client) =>
      Promise.all([
        client.hset(this.prefix + key, fields),
        ttlMs && client.pexpire(this.prefix + key, ttlMs),
      ]),
    );
  }

  async remove(key: string, field: string, value: string, others: Fields = {}): Promise<boolean> {
    const args = [field, value, ...Object.entries(others).flat()];
    return (await this.run((client) => REMOVE.run(client, [this.prefix + key], args))) === 1;
  }

  async replace(key: string, field: string, value: string | undefined, fields: Fields): Promise<boolean> {
    const args = [field, value ?? '', ...Object.entries(fields).flat()];
    return (await this.run((client) => REPLACE.run(client, [this.prefix + key], args))) === 1;
  }

  async add(key: string, amounts: Record<string, number>, ttlMs: number): Promise<void> {
    await this.run((client) =>
      ADD.run(client, [this.prefix + key], [ttlMs, ...Object.entries(amounts).flat()]),
    );
  }

  async push(key: string, value: string, keep: number): Promise<void> {
    await this.run((client) =>
      Promise.all([client.lpush(this.prefix + key, value), client.ltrim(this.prefix + key, 0, keep - 1)]),
    );
  }

  newest(key: string, count: number): Promise<string[]> {
    return this.run((client) => client.lrange(this.prefix + key, 0, count - 1));
  }

  /** A Redis that answers "out of memory" is still there, so its refusal must not open the link's breaker. */
  private async run<T>(send: (client: RedisClient) => Promise<T>): Promise<T> {
    const keepRefusal = (error: Error) => {
      if (error.name !== 'ReplyError') throw error;
      const code = error.message.split(' ')[0];
      this.events.noticeOnce(
        'warn',
        `Redis refused to keep the fleet's state: ${error.message}`,
        `store ${code}`,
      );
      return new StoreUnavailableError(`Redis refused: ${error.message}`);
    };
    const answer = await this.link
      .run((client) => send(client).catch(keepRefusal))
      .catch((error: unknown) => new StoreUnavailableError(messageOf(error)));
    if (answer instanceof StoreUnavailableError) throw answer;
    return answer;
  }
}
