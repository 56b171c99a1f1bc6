import { lua as redisLua } from '../../redis/lua.generated.js';
import { Script } from '../../redis/script.js';
import type { RedisClient } from '../../redis/target.js';
import type { DeferralSettings } from '../options.js';
import { lua } from './lua.generated.js';

const INSPECT = new Script(`${redisLua.clock}\n${lua.inspect}`);
export const WAIT_MS = 150;
/** Of a Redis with `maxmemory`. A full one refuses the writes that draining needs, so it would stay full. */
const MAX_PART_OF_REDIS = 0.25;

/** Whether the queue's Redis can keep a promise, and waiting until its replicas hold one. */
export class Durability {
  /** Why it cannot. */
  problem: string | undefined;
  /** The most that the queue may hold on this Redis. */
  maxBytes = Infinity;
  /** The server has had a replica or been one, so one may join at any moment. */
  replicating = false;
  private replicas = 0;
  private slot: number | undefined;
  private current: Promise<boolean> | undefined;
  private next: Promise<boolean> | undefined;

  constructor(
    private readonly key: string,
    private readonly settings: Pick<DeferralSettings, 'acceptVolatileRedis' | 'waitForReplicas'>,
  ) {}

  async inspect(client: RedisClient): Promise<void> {
    if (client.isCluster) this.slot ??= await client.cluster('KEYSLOT', this.key);
    const [bytes, replicas] = (await INSPECT.run(client, [this.key], [])) as [Buffer, number];
    const info = String(bytes);
    const field = (name: string) => new RegExp(`^${name}:(.*?)\r?$`, 'm').exec(info)?.[1];
    if (field('role') === 'slave') throw new Error('READONLY the server is a replica');

    this.replicas = replicas;
    this.replicating = replicas > 0 || field('repl_backlog_active') === '1';
    this.maxBytes = Math.floor((Number(field('maxmemory')) || Infinity) * MAX_PART_OF_REDIS);
    this.problem = this.settings.acceptVolatileRedis
      ? undefined
      : this.judge(field('maxmemory_policy'), field('aof_enabled'));
  }

  /** Resolves to whether the replicas have all that this connection has written. Callers share one `WAIT`. */
  confirm(client: RedisClient): Promise<boolean> {
    if (!this.replicating || this.settings.waitForReplicas === 0) return Promise.resolve(true);
    if (this.current === undefined)
      return (this.current = this.wait(client).finally(() => (this.current = undefined)));
    const again = () => {
      this.next = undefined;
      return this.confirm(client);
    };
    return (this.next ??= this.current.then(again, again));
  }

  private judge(policy: string | undefined, aof: string | undefined): string | undefined {
    if (policy === undefined) return 'its Redis user may not run INFO, so its durability is unknown';
    if (policy !== 'noeviction') return `its Redis may evict queued requests (maxmemory-policy is ${policy})`;
    if (aof !== '1' && this.replicas === 0) return 'its Redis has neither appendonly nor a replica';
    return undefined;
  }

  private async wait(client: RedisClient): Promise<boolean> {
    if (this.replicas === 0) await this.inspect(client);
    // Any of them may be the one that is promoted.
    const needed = Math.min(this.replicas, this.settings.waitForReplicas ?? Infinity);
    if (needed === 0) return true;
    const owner = 'slots' in client ? client.slots[this.slot!]?.[0] : undefined;
    const node =
      'nodes' in client
        ? client.nodes('master').find(({ options }) => `${options.host}:${options.port}` === owner)
        : client;
    return node !== undefined && (await node.wait(needed, WAIT_MS)) >= needed;
  }
}
