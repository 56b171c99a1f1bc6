import { setTimeout as sleep } from 'node:timers/promises';
import type { startSentinel, TestRedis } from '../support/redis.js';
import { until } from '../support/until.js';
import type { OrderFleet } from './order-fleet.js';
import type { Random } from './random.js';

export type Faults = Record<string, () => Promise<void>>;

const PATIENT = { timeoutMs: 60_000, intervalMs: 50 };

async function freeze(server: TestRedis, ms: number) {
  server.freeze();
  await sleep(ms);
  server.thaw();
}

/** Faults of the instances and of the Redis that holds the limits. Each ends with the damage mended. */
export function instanceFaults(fleet: OrderFleet, limits: TestRedis, random: Random): Faults {
  const anyIndex = () => Math.floor(random() * fleet.instances.length);
  const replace = async (how: 'kill' | 'stop') => {
    const index = anyIndex();
    await fleet.end(index, how);
    await fleet.relaunch(index);
  };
  return {
    'instance killed': () => replace('kill'),
    'instance shut down': () => replace('stop'),
    'instance frozen': async () => {
      const instance = fleet.instances[anyIndex()];
      instance.signal('SIGSTOP');
      await sleep(200 + random() * 1500);
      instance.signal('SIGCONT');
    },
    'limits Redis restarted': () => limits.restart(),
    'limits Redis frozen': () => freeze(limits, 200 + random() * 1000),
  };
}

/** Faults of the queue's Redis. Sentinel may also fail over by itself, so each asks who the master is. */
export function queueFaults(queue: Awaited<ReturnType<typeof startSentinel>>, random: Random): Faults {
  const { servers, sentinels, target } = queue;
  const ask = (index: number, question: string) =>
    sentinels[index].client.call('sentinel', question, target.name);

  async function roles() {
    const named = await Promise.all(sentinels.map((_, index) => ask(index, 'get-master-addr-by-name')));
    const master = servers.find(({ port }) => named.every((address: any) => Number(address[1]) === port));
    if (!master) throw new Error('The sentinels disagree');
    return { master, replica: servers.find((server) => server !== master)! };
  }
  const replaced = (old: TestRedis) => until(async () => (await roles()).master !== old, PATIENT);
  const whole = async () => {
    const { master, replica } = await roles();
    const following = await replica.client.info('replication');
    const views = await Promise.all(sentinels.flatMap((_, at) => [ask(at, 'master'), ask(at, 'replicas')]));
    return (
      following.includes(`master_port:${master.port}\r\nmaster_link_status:up`) &&
      (await master.client.info('replication')).includes('state=online') &&
      !/[so]_down|disconnected|failover_in_progress|"err"/.test(JSON.stringify(views))
    );
  };
  const fault = (strike: (pair: Awaited<ReturnType<typeof roles>>) => Promise<unknown>) => async () => {
    await strike(await until(async () => (await whole()) && roles(), PATIENT));
    await until(whole, PATIENT);
  };
  const comeBack = async (old: TestRedis) => {
    await replaced(old);
    await old.restart();
  };

  return {
    'queue Redis frozen': fault(({ master }) => freeze(master, 300 + random() * 500)),
    'queue Redis frozen until replaced': fault(async ({ master }) => {
      master.freeze();
      await replaced(master);
      master.thaw();
    }),
    // The second server always starts as a replica, so as the master it can only be replaced.
    'queue Redis restarted': fault(() => servers[0].restart()),
    'queue Redis failed over': fault(async ({ master }) => {
      await until(() => ask(0, 'failover'), PATIENT);
      await replaced(master);
    }),
    'queue Redis killed with its replica behind': fault(async ({ master, replica }) => {
      replica.freeze();
      await master.client.call('client', 'kill', 'type', 'replica');
      await sleep(500);
      await master.kill();
      replica.thaw();
      await comeBack(master);
    }),
  };
}
