import { Script } from '../../redis/script.js';
import type { RedisClient } from '../../redis/target.js';
import { monotonicClock } from '../../time/clock.js';
import { lua } from './lua.generated.js';

const INSPECT = new Script(lua.inspect);
const WAIT_MS = 150;
/** A master whose replica has just left may be about to be demoted, and would lose what it takes meanwhile. */
const REPLICA_MISSED_MS = 15_000;
/** Of a Redis with `maxmemory`. A full one refuses the writes that draining needs, so it would stay full. */
const MAX_PART_OF_REDIS = 0.25;

/** Whether the queue's Redis can keep a promise, and waiting until a replica holds one. */
export class Durability {
  /** Why it cannot. */
  problem: string | undefined;
  /** The most that the queue may hold on this Redis. */
  maxBytes = Infinity;
  private history: string | undefined;
  private replicaSeenAt = -Infinity;
  private slot: number | undefined;
  private current: Promise<boolean> | undefined;
  private next: Promise<boolean> | undefined;

  constructor(
    private readonly key: string,
    private readonly acceptVolatile: boolean,
  ) {}

  get replicated(): boolean {
    return monotonicClock() - this.replicaSeenAt < REPLICA_MISSED_MS;
  }

  async inspect(client: RedisClient): Promise<void> {
    if (client.isCluster) this.slot ??= await client.cluster('KEYSLOT', this.key);
    const info = String(await INSPECT.run(client, [this.key], []));
    const field = (name: string) => new RegExp(`^${name}:(.*?)\r?$`, 'm').exec(info)?.[1];
    if (field('role') === 'slave') throw new Error('READONLY the server is a replica');

    // A promoted replica has none to wait for. A master that has only restarted may still be replaced.
    if (field('master_replid2') === this.history) this.replicaSeenAt = -Infinity;
    this.history = field('master_replid');
    this.maxBytes = Math.floor((Number(field('maxmemory')) || Infinity) * MAX_PART_OF_REDIS);
    if (/^slave\d+:.*state=online,offset=\d+,lag=[0-2]\b/m.test(info)) this.replicaSeenAt = monotonicClock();
    this.problem = this.acceptVolatile
      ? undefined
      : this.judge(field('maxmemory_policy'), field('aof_enabled'));
  }

  /** Resolves to whether a replica has all that this connection has written. Callers share one `WAIT`. */
  confirm(client: RedisClient): Promise<boolean> {
    if (!this.replicated) return Promise.resolve(true);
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
    if (aof !== '1' && !this.replicated) return 'its Redis has neither appendonly nor a replica';
    return undefined;
  }

  private async wait(client: RedisClient): Promise<boolean> {
    const owner = 'slots' in client ? client.slots[this.slot!]?.[0] : undefined;
    const node =
      'nodes' in client
        ? client.nodes('master').find(({ options }) => `${options.host}:${options.port}` === owner)
        : client;
    return node !== undefined && (await node.wait(1, WAIT_MS)) >= 1;
  }
}
