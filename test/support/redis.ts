import { Redis } from 'ioredis';
import { freePort } from '../../scripts/process.mjs';
import { findRedis } from '../../scripts/programs.mjs';
import { startRedisServer } from '../../scripts/redis-server.mjs';
import { until } from './until.js';

export interface RedisServerOptions {
  /** More arguments for the server, such as `['--maxmemory', '2mb']`. */
  args?: (string | number)[];
  /** AOF with `appendfsync always`. */
  durable?: boolean;
  binary?: string;
  config?: string;
}

export type TestRedis = Awaited<ReturnType<typeof startRedis>>;

const SLOTS = 16_384;
const MASTER_NAME = 'spillway';

/** `describe`, or a named skip where there is no Redis. In CI nothing is skipped, so the suite fails instead. */
export function describeWithRedis(name: string, suite: () => void): void {
  if (findRedis() || process.env.CI) return describe(name, suite);
  process.stderr.write(`Skipped, as it needs Redis: ${name}\n`);
  describe.skip(name, suite);
}

/** A Redis of the test's own, with a `client` for assertions that connects when first used. */
export async function startRedis(options: RedisServerOptions = {}) {
  const server = await startRedisServer(options);
  const client = new Redis(server.url, {
    lazyConnect: true,
    retryStrategy: () => 20,
    maxRetriesPerRequest: 250,
  });
  client.on('error', () => {});
  const stopServer = server.stop;
  return Object.assign(server, {
    client,
    async stop() {
      client.disconnect();
      await stopServer();
    },
  });
}

async function stopAll(servers: TestRedis[]): Promise<void> {
  await Promise.all(servers.map((server) => server.stop()));
}

const three = <T>(start: () => Promise<T>) => Promise.all([start(), start(), start()]);

async function startWatcher(masterPort: number, binary?: string) {
  const config = [
    `sentinel monitor ${MASTER_NAME} 127.0.0.1 ${masterPort} 2`,
    `sentinel down-after-milliseconds ${MASTER_NAME} 1000`,
    `sentinel failover-timeout ${MASTER_NAME} 2000`,
  ].join('\n');
  const sentinel = await startRedis({ binary, config, args: ['--sentinel'] });
  // At the default periods, discovery and demoting the old master take ten seconds each. A sentinel undoes a
  // promotion that it has not been told of in four publish periods, and the leader needs a second to notice one.
  const periods = { 'info-period': 200, 'ping-period': 200, 'publish-period': 700 };
  await sentinel.client.call('sentinel', 'debug', ...Object.entries(periods).flat());
  return sentinel;
}

/** A master, its replica and three sentinels. `master` and `replica` follow each failover. */
export async function startSentinel({ args = [], ...options }: RedisServerOptions = {}) {
  const replication = ['--repl-diskless-sync-delay', 0, ...args];
  let master = await startRedis({ ...options, args: replication });
  let replica = await startRedis({
    ...options,
    args: [...replication, '--replicaof', '127.0.0.1', master.port],
  });
  const inSync = async () => (await replica.client.info('replication')).includes('master_link_status:up');
  await until(inSync);
  const sentinels = await three(() => startWatcher(master.port, options.binary));

  const everySentinel = async (question: string, accept: (answer: any) => boolean) =>
    (await Promise.all(sentinels.map(({ client }) => client.call('sentinel', question, MASTER_NAME)))).every(
      accept,
    );
  await until(() => everySentinel('sentinels', (others) => others.length === 2));
  await until(() => everySentinel('replicas', (replicas) => JSON.stringify(replicas).includes('"ok"')));

  async function promoted() {
    const namesReplica = ([, port]: string[]) => Number(port) === replica.port;
    await until(() => everySentinel('get-master-addr-by-name', namesReplica), { timeoutMs: 25_000 });
    [master, replica] = [replica, master];
  }

  return {
    target: { name: MASTER_NAME, sentinels: sentinels.map(({ port }) => ({ host: '127.0.0.1', port })) },
    get master() {
      return master;
    },
    get replica() {
      return replica;
    },
    sentinels,
    servers: [master, replica],
    /** A planned failover. Resolves once the old master is a replica of the new one. */
    async failover() {
      await until(() => sentinels[0].client.call('sentinel', 'failover', MASTER_NAME), { intervalMs: 100 });
      await promoted();
      await until(inSync, { timeoutMs: 25_000 });
    },
    /** Kills the master. Resolves once every sentinel names the replica. */
    async killMaster() {
      await master.kill();
      await promoted();
    },
    stop: () => stopAll([...sentinels, master, replica]),
  };
}

/** A Cluster of three masters, each with a third of the slots. */
export async function startCluster({ args = [], ...options }: RedisServerOptions = {}) {
  const servers = await three(async () => {
    const busPort = await freePort();
    const cluster = ['--cluster-enabled', 'yes', '--cluster-port', busPort, '--cluster-node-timeout', 2000];
    return Object.assign(await startRedis({ ...options, args: [...cluster, ...args] }), { busPort });
  });
  const firstSlot = (index: number) => Math.floor((index * SLOTS) / servers.length);
  for (const [index, { client }] of servers.entries()) {
    await client.call('cluster', 'set-config-epoch', index + 1);
    await client.call('cluster', 'addslotsrange', firstSlot(index), firstSlot(index + 1) - 1);
  }
  for (const [index, { client }] of servers.entries()) {
    const next = servers[(index + 1) % servers.length];
    await client.call('cluster', 'meet', '127.0.0.1', next.port, next.busPort);
  }
  for (const { client } of servers) {
    await until(async () => (await client.cluster('INFO')).includes('cluster_state:ok'), {
      timeoutMs: 20_000,
    });
  }
  return { target: { cluster: servers.map(({ url }) => url) }, servers, stop: () => stopAll(servers) };
}
