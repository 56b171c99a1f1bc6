import {
  ADAPTERS,
  ask,
  checkStatuses,
  checkTroubles,
  compareRequests,
  startApp,
  startGenerator,
} from '../harness/apps.mjs';
import { startRedis } from '../harness/redis.mjs';
import { check } from '../harness/row.mjs';
import { sized } from '../harness/settings.mjs';
import { atMost, ratioAtMost } from '../harness/table.mjs';
import { allOf, mapValues, pick, takeTurns } from '../harness/turns.mjs';

const PEER = 'CacheInterceptor';

async function startBoth(adapter, work) {
  const routes = [{ path: 'r', work, cache: { scope: 'public', ttl: '1h' } }, { path: 'ping' }];
  const spec = { adapter, routes, redis: await startRedis() };
  return allOf({
    ours: startApp({ ...spec, protection: 'spillway' }),
    [PEER]: startApp({ ...spec, protection: 'cache-interceptor', ttlMs: 3_600_000 }),
  });
}

async function hits(adapter, { answerBytes, paths, connections }) {
  const apps = await startBoth(adapter, { answerBytes });
  const request = { path: '/r?id={n}', paths };
  const generator = await startGenerator();
  for (const [name, app] of Object.entries(apps)) {
    await generator.call('closedLoop', { port: app.port, request, connections: 1, total: paths });
    const [miss, hit] = [await ask(app, '/r'), await ask(app, '/r')];
    check(hit.text === miss.text && hit.text.length === answerBytes, `${name} gave another body`);
  }
  const uncached = startApp({ adapter, routes: [{ path: 'r', work: { answerBytes } }] });
  const sides = mapValues({ ...apps, 'no cache, and a handler that does nothing': uncached }, (app) => ({
    app,
    connections,
    request,
  }));
  const { ours, ...peers } = pick(await compareRequests(sides, { warmUpMs: 4000, rounds: 11 }), 'cpuUs');
  for (const [name, app] of Object.entries(apps)) {
    const loads = await app.call('runs');
    check(loads <= paths + 1, `${name} ran the handler ${loads} times for ${paths} paths`);
  }
  return { unit: 'µs', ours, peers, target: ratioAtMost(0.5) };
}

async function concurrentMisses(adapter) {
  const [burst, waitMs] = [1000, sized(1000, 300)];
  const [apps, generator] = await Promise.all([startBoth(adapter, { waitMs }), startGenerator()]);
  let round = 0;
  async function turn(app, name) {
    const { port } = app;
    await generator.call('openConnections', { port, count: burst, path: '/ping' });
    const before = await app.call('runs');
    const streams = { misses: { request: { path: `/r?round=${round++}` }, burst } };
    const { records } = await generator.call('openLoop', { port, streams, timeoutMs: 10_000 });
    checkStatuses(Object.fromEntries(records.map(({ status }) => [status, true])), 200, name);
    await checkTroubles(app, name);
    return { loads: (await app.call('runs')) - before };
  }
  const { ours, ...peers } = pick(await takeTurns(apps, turn, 1), 'loads');
  return { ours, peers, target: atMost(1) };
}

const onBoth = (title, measure) =>
  ADAPTERS.map((adapter) => [`${title}, ${adapter}`, () => measure(adapter)]);

export const rows = Object.fromEntries([
  ...onBoth('CPU per hit, 100 B', (adapter) => hits(adapter, { answerBytes: 100, paths: 100 })),
  ['CPU per hit, 1 MB, fastify', () => hits('fastify', { answerBytes: 1e6, paths: 10, connections: 8 })],
  ...onBoth('Loads for 1,000 concurrent misses', concurrentMisses),
]);
