import { until } from '../../scripts/until.mjs';
import {
  ADAPTERS,
  checkStatuses,
  checkTroubles,
  compareRequests,
  startApp,
  startGenerator,
} from '../harness/apps.mjs';
import { DEFER_SECRET, deferredRoute, ORDER, startIntake } from '../harness/queues.mjs';
import { startRedis } from '../harness/redis.mjs';
import { check } from '../harness/row.mjs';
import { sized } from '../harness/settings.mjs';
import { median } from '../harness/statistics.mjs';
import { FLAT, ratioAtLeast, ratioAtMost } from '../harness/table.mjs';
import { allOf, mapValues } from '../harness/turns.mjs';

const accepting = (app, request, connections) => ({
  app,
  request: { ...ORDER, ...request },
  status: 202,
  connections,
});

async function accept(adapter, bodyBytes, { connections, ...timing } = {}) {
  const bare = {
    adapter,
    protection: 'bullmq',
    routes: [deferredRoute()],
    redis: await startRedis({ durable: true }),
  };
  const { ours, bullmq } = await compareRequests(
    {
      ours: accepting(startIntake({ adapter }), { bodyBytes }, connections),
      bullmq: accepting(startApp(bare), { bodyBytes }, connections),
    },
    timing,
  );
  const line = (work, name) => ({
    work,
    unit: 'µs',
    ours: ours[name],
    peers: { 'BullMQ add': bullmq[name] },
    target: ratioAtMost(2),
  });
  return [line('CPU', 'cpuUs'), line('time under load', 'wallUs')];
}

async function drainRate() {
  const [limit, periodMs, periods] = sized([200, 1000, 5], [20, 200, 3]);
  const total = limit * (periods + 2);
  const routes = [deferredRoute(`${limit}/${periodMs}ms`)];
  const spec = {
    protection: 'spillway',
    options: { defer: { secret: DEFER_SECRET } },
    routes,
    redis: await startRedis({ durable: true }),
  };
  const [app, generator] = await Promise.all([startApp(spec), startGenerator()]);
  const { statuses } = await generator.call('closedLoop', {
    port: app.port,
    request: ORDER,
    connections: 32,
    total,
  });
  check(
    statuses[202] >= limit * periods && statuses[201] + statuses[202] === total,
    `the answers were ${JSON.stringify(statuses)}`,
  );
  await until(async () => (await app.call('runs')) >= total, { timeoutMs: 60_000, intervalMs: 200 });
  await checkTroubles(app, 'ours');

  // A window lets requests go in clumps, so each of the first deferred period is paired with its like in the last.
  const times = await app.call('runTimes');
  check(times.length === total, `${times.length} of ${total} requests ran`);
  const spanMs = median(times.slice(limit, 2 * limit).map((at, n) => times[limit * (periods + 1) + n] - at));
  return {
    unit: '/s',
    ours: (1000 * limit * periods) / spanMs,
    peers: { 'the limit': (1000 * limit) / periodMs },
    target: ratioAtLeast(0.95),
  };
}

async function startFilled(generator, total) {
  const app = await startIntake();
  const { statuses } = await generator.call('closedLoop', {
    port: app.port,
    request: ORDER,
    connections: 128,
    total,
  });
  checkStatuses(statuses, 202, 'filling the queue');
  return app;
}

/** Drains the head of an intake's queue through a new instance whose limit is no obstacle. */
async function drainSome({ redis }) {
  const [jobs, blocks] = [sized(500, 20), 6];
  const options = { defer: { secret: DEFER_SECRET, role: 'drain' } };
  const app = await startApp({
    protection: 'spillway',
    options,
    routes: [deferredRoute('1000000/min')],
    redis,
  });
  await until(async () => (await app.call('runs')) > jobs * blocks, { timeoutMs: 120_000, intervalMs: 100 });
  const [times, bytes] = await Promise.all([app.call('runTimes'), app.call('liveBytes')]);
  await checkTroubles(app, 'the draining instance');
  await app.stop();
  const blockMs = Array.from(
    { length: blocks },
    (_, block) => times[(block + 1) * jobs] - times[block * jobs],
  );
  return { jobUs: (1000 * median(blockMs)) / jobs, drainMb: bytes / 1e6 };
}

async function depth() {
  const generator = await startGenerator();
  const apps = {
    shallow: await startFilled(generator, sized(10_000, 300)),
    deep: await startFilled(generator, sized(100_000, 600)),
  };
  const serveBytes = await allOf(mapValues(apps, (app) => app.call('liveBytes')));
  const drained = { shallow: await drainSome(apps.shallow), deep: await drainSome(apps.deep) };
  const { empty, full } = await compareRequests(
    { empty: accepting(startIntake()), full: accepting(apps.deep) },
    { rounds: 3 },
  );
  const flat = (work, unit, { shallow, deep }) => ({
    work,
    unit,
    ours: deep,
    peers: { '10,000 queued': shallow },
    target: FLAT,
  });
  return [
    flat(
      'time per job',
      'µs',
      mapValues(drained, ({ jobUs }) => jobUs),
    ),
    flat(
      'memory of a draining instance',
      'MB',
      mapValues(drained, ({ drainMb }) => drainMb),
    ),
    flat(
      'memory of the accepting instance',
      'MB',
      mapValues(serveBytes, (bytes) => bytes / 1e6),
    ),
    {
      work: 'CPU to accept',
      unit: 'µs',
      ours: full.cpuUs,
      peers: { 'starting empty': empty.cpuUs },
      target: FLAT,
    },
  ];
}

async function atTheBound() {
  const maxDepth = 100;
  const [full, generator] = await Promise.all([startIntake({ maxDepth }), startGenerator()]);
  await generator.call('closedLoop', {
    port: full.port,
    request: ORDER,
    connections: 8,
    total: 2 * maxDepth,
  });
  const { refusing, open } = await compareRequests(
    { refusing: { ...accepting(full), status: 429 }, open: accepting(startIntake()) },
    { rounds: 3 },
  );
  return { unit: 'µs', ours: refusing.cpuUs, peers: { accepting: open.cpuUs } };
}

export const rows = {
  ...Object.fromEntries(
    ADAPTERS.map((adapter) => [
      `Accepting 100 B, ${adapter}`,
      () => accept(adapter, 100, { warmUpMs: 4000, turnMs: 400 }),
    ]),
  ),
  'Accepting 1 MB, fastify': () =>
    accept('fastify', 1e6, { connections: 2, warmUpMs: 300, turnMs: 200, rounds: 3 }),
  'Drain rate': drainRate,
  '100,000 queued': depth,
  'CPU to refuse on a full queue': atTheBound,
};
