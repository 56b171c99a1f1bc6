import { startActor } from './actor.mjs';
import { check } from './row.mjs';
import { allOf, mapValues, takeTimedTurns } from './turns.mjs';

export const ADAPTERS = ['fastify', 'express'];
export const ADMIN_TOKEN = 'a-token-for-benchmarks';
export const ADMIN_HEADERS = { authorization: `Bearer ${ADMIN_TOKEN}` };

/** Spillway's defaults, with what turns on metrics and the admin API. */
export const EVERYTHING_ON = { admin: { token: ADMIN_TOKEN } };

/** A limit that is counted in full and never reached. */
export const ROOMY = '10000000/min';

/** A Nest app in its own process: see subjects/app.mjs. `redis` comes from redis.mjs. */
export async function startApp({ redis, nodeFlags, ...spec }) {
  const profiled = spec.protection?.includes('spillway');
  const app = await startActor(
    'subjects/app.mjs',
    { ...spec, redis: redis?.target },
    { profiled, nodeFlags },
  );
  return { ...app, redis };
}

export const startGenerator = () => startActor('load/generator.mjs');

/** Doubts the row if Spillway has decided anything without Redis, or the process has left a rejection unhandled. */
export async function checkTroubles(actor, name) {
  const { outages, rejections } = await actor.call('troubles');
  check(outages.length === 0, `${name} fell back on its local share (${outages[0]})`);
  check(rejections.length === 0, `${name} left a rejection unhandled (${rejections[0]})`);
}

export function checkStatuses(statuses, expected, name) {
  const others = Object.keys(statuses).filter((status) => status !== String(expected));
  check(others.length === 0, `${name} answered ${others.join(', ')}, not ${expected}`);
}

/** The CPU time so far of some actors and their Redis. */
export async function usageOf(actors, redis) {
  const nodeUs = await Promise.all(actors.map((actor) => actor.call('cpuUs')));
  const { cpuUs: redisUs = 0, commands = 0 } = (await redis?.usage()) ?? {};
  return { cpuUs: nodeUs.reduce((total, us) => total + us, redisUs), redisUs, commands };
}

/** Each of `usageOf`'s figures for one of the `count` things that `work` does, and how many it does a second. */
export async function costOf(work, actors, redis) {
  const before = await usageOf(actors, redis);
  const { count, ms } = await work();
  const after = await usageOf(actors, redis);
  return {
    ...mapValues(after, (value, figure) => (value - before[figure]) / count),
    perSecond: (1000 * count) / ms,
    wallUs: (1000 * ms) / count,
  };
}

/**
 * Loads each side in turn, and gives its median `costOf` a request. A side is `{ app, request, status, connections }`,
 * where `app` may still be starting. `sent` in the result counts all of a side's requests.
 */
export async function compareRequests(sides, timing) {
  const { generator, ...apps } = await allOf({
    generator: startGenerator(),
    ...mapValues(sides, ({ app }) => app),
  });
  const sent = mapValues(sides, () => 0);
  async function turn({ request, status = 200, connections = 64, loop = 'closedLoop' }, name, ms) {
    const app = apps[name];
    async function work() {
      const result = await generator.call(loop, { port: app.port, request, connections, ms });
      checkStatuses(result.statuses, status, name);
      sent[name] += result.count;
      return result;
    }
    const cost = await costOf(work, [app], app.redis);
    await checkTroubles(app, name);
    return cost;
  }
  return mapValues(await takeTimedTurns(sides, turn, timing), (cost, name) => ({
    ...cost,
    sent: sent[name],
  }));
}

/** One request, for setting up and checking. */
export async function ask(app, path, init) {
  const response = await fetch(`http://127.0.0.1:${app.port}${path}`, init);
  return { status: response.status, headers: response.headers, text: await response.text() };
}
