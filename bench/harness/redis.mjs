import { Redis } from 'ioredis';
import { freePort } from '../../scripts/process.mjs';
import { startRedisServer } from '../../scripts/redis-server.mjs';
import { until } from '../../scripts/until.mjs';
import { startActor } from './actor.mjs';
import { own } from './row.mjs';
import { sum } from './statistics.mjs';

const SLOTS = 16_384;

/** A Redis for the running row. `target` is what an app is given, and `usage()` its work so far. */
export async function startRedis(options) {
  const server = own(await startRedisServer(options));
  const client = new Redis(server.url).on('error', () => {});
  own({ stop: () => client.disconnect() });
  async function usage() {
    const info = await client.info();
    const field = (name) => Number(new RegExp(`^${name}:(.*)`, 'm').exec(info)[1]);
    return {
      cpuUs: 1e6 * (field('used_cpu_sys') + field('used_cpu_user')),
      // This counts the commands inside scripts too, and the INFO before this one.
      commands: field('total_commands_processed'),
    };
  }
  return { server, client, target: server.url, usage };
}

/** Three masters. */
export async function startCluster() {
  const nodes = [];
  for (const index of [0, 1, 2]) {
    const busPort = await freePort();
    const node = await startRedis({ args: ['--cluster-enabled', 'yes', '--cluster-port', busPort] });
    const [first, next] = [index, index + 1].map((third) => Math.floor((third * SLOTS) / 3));
    await node.client.call('cluster', 'addslotsrange', first, next - 1);
    for (const { client } of nodes)
      await client.call('cluster', 'meet', '127.0.0.1', node.server.port, busPort);
    nodes.push(node);
  }
  for (const { client } of nodes)
    await until(async () => (await client.cluster('INFO')).includes('cluster_state:ok'), {
      timeoutMs: 20_000,
    });
  async function usage() {
    const each = await Promise.all(nodes.map((node) => node.usage()));
    return { cpuUs: sum(each.map((one) => one.cpuUs)), commands: sum(each.map((one) => one.commands)) };
  }
  return { target: { cluster: nodes.map((node) => node.target) }, usage };
}

/** A Redis behind a proxy that adds `delayMs` to each round trip. `roundTripMs` is what a PING then takes. */
export async function startDistantRedis(delayMs) {
  const redis = await startRedis();
  const { port } = await startActor('load/delaying-proxy.mjs', { port: redis.server.port, delayMs });
  const target = `redis://127.0.0.1:${port}`;
  const client = new Redis(target);
  own({ stop: () => client.disconnect() });
  await client.ping();
  const pings = 20;
  const started = performance.now();
  for (let ping = 0; ping < pings; ping++) await client.ping();
  return { ...redis, target, roundTripMs: (performance.now() - started) / pings };
}
