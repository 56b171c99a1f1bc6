import { setTimeout as sleep } from 'node:timers/promises';
import {
  ADAPTERS,
  ask,
  checkTroubles,
  compareRequests,
  EVERYTHING_ON,
  ROOMY,
  startApp,
} from '../harness/apps.mjs';
import { compareDecisions } from '../harness/deciders.mjs';
import { DEFER_SECRET } from '../harness/queues.mjs';
import { startCluster, startDistantRedis, startRedis } from '../harness/redis.mjs';
import { manyRoutes, overRoutes } from '../harness/routes.mjs';
import { check } from '../harness/row.mjs';
import { sized } from '../harness/settings.mjs';
import { atMost, figure, FLAT, ratioAtMost } from '../harness/table.mjs';
import { mapValues, pick, takeTurns } from '../harness/turns.mjs';

const ROOMY_FOR_PEERS = { limit: 10_000_000, periodMs: 60_000 };

/** Every algorithm, set so that it neither refuses nor holds a request. */
const ALGORITHMS = {
  'sliding-window': ROOMY,
  'fixed-window': ROOMY,
  'sliding-log': '1000/s',
  'token-bucket': ROOMY,
  'leaky-bucket': ROOMY,
  adaptive: ROOMY,
  concurrency: 1000,
};

async function startOurs(spec) {
  const app = await startApp({
    protection: 'spillway',
    options: EVERYTHING_ON,
    routes: manyRoutes(1),
    ...spec,
  });
  if (!spec.routes) check((await ask(app, '/r0')).headers.has('ratelimit'), 'ours sent no RateLimit header');
  return app;
}

const startPlain = (spec) => startApp({ routes: manyRoutes(1), ...spec });
const side = (app, request) => ({ app, request: overRoutes(1, request) });
const cpuOf = async (sides, timing) => pick(await compareRequests(sides, timing), 'cpuUs');
const against = (work, ours, peers, target) => ({ work, unit: 'µs', ours, peers, target });

async function everythingOn(adapter, callers) {
  const redis = await startRedis();
  const apps = {
    ours: startOurs({ adapter, redis }),
    unprotected: startPlain({ adapter }),
    'rate-limiter-flexible': startPlain({ adapter, redis, protection: 'flexible', ...ROOMY_FOR_PEERS }),
    '@nestjs/throttler': startPlain({ adapter, redis, protection: 'throttler', ...ROOMY_FOR_PEERS }),
  };
  const sides = mapValues(apps, (app) => side(app, { callers }));
  const { ours, ...peers } = await cpuOf(sides, { warmUpMs: 4000, rounds: 11 });
  return against(undefined, ours, peers, adapter === 'fastify' ? ratioAtMost(1.1) : undefined);
}

async function routes() {
  const redis = await startRedis();
  const many = { routes: manyRoutes(1000) };
  const spread = overRoutes(1000);
  const cpu = await cpuOf({
    one: side(startOurs({ redis })),
    many: { app: startOurs({ redis: await startRedis(), ...many }), request: spread },
    plainOne: side(startPlain()),
    plainMany: { app: startPlain(many), request: spread },
  });
  return [
    against('1', cpu.one, { unprotected: cpu.plainOne }),
    against('1,000', cpu.many, { unprotected: cpu.plainMany }),
    {
      work: '1,000, as a multiple of unprotected',
      ours: cpu.many / cpu.plainMany,
      peers: { '1 route': cpu.one / cpu.plainOne },
      target: FLAT,
    },
  ];
}

async function callers() {
  const crowded = await startOurs({ redis: await startRedis() });
  await crowded.call('inside', 'meetCallers', { callers: sized(1_000_000, 5000) });
  const { few, many, unprotected } = await cpuOf({
    few: side(startOurs({ redis: await startRedis() }), { callers: 10 }),
    many: side(crowded, { callers: 1_000_000 }),
    unprotected: side(startPlain()),
  });
  return [
    against('10', few, { unprotected }),
    against('1,000,000', many, { '10 callers': few, unprotected }, FLAT),
  ];
}

/** One app with a route for each of `variants`, beside the unprotected app. */
async function limitVariants(variants, timing) {
  const app = startOurs({
    redis: await startRedis(),
    routes: Object.values(variants).map((limits, n) => ({ path: `r${n}`, limits })),
  });
  const sides = Object.keys(variants).map((name, n) => [name, side(app, { path: `/r${n}` })]);
  const { unprotected, ...cpu } = await cpuOf(
    { ...Object.fromEntries(sides), unprotected: side(startPlain()) },
    timing,
  );
  return Object.entries(cpu).map(([name, ours]) => against(name, ours, { unprotected }));
}

const stackedLimits = () =>
  limitVariants({
    one: { ip: ROOMY },
    five: { ip: ['1000000/s', ROOMY, '1000000000/h'], total: ['1000000/s', '1000000000/min'] },
  });

const algorithms = () =>
  limitVariants(
    mapValues(ALGORITHMS, (rate, algorithm) => ({ ip: { rate, algorithm } })),
    { warmUpMs: 700, rounds: 3 },
  );

async function bodies() {
  const posts = { routes: manyRoutes(1, { post: true }) };
  const [ours, plain] = [startOurs({ redis: await startRedis(), ...posts }), startPlain(posts)];
  const post = (app, bodyBytes, connections) => ({ ...side(app, { bodyBytes }), status: 201, connections });
  const sides = {
    small: post(ours, 100),
    plainSmall: post(plain, 100),
    large: post(ours, 1e6, 8),
    plainLarge: post(plain, 1e6, 8),
  };
  const cpu = await cpuOf(sides, { rounds: 3 });
  return [
    against('100 B', cpu.small, { unprotected: cpu.plainSmall }),
    against('1 MB', cpu.large, { unprotected: cpu.plainLarge }),
  ];
}

async function cluster() {
  const { ours, ...peers } = await cpuOf({
    ours: side(startOurs({ redis: await startCluster() })),
    'one Redis': side(startOurs({ redis: await startRedis() })),
    unprotected: side(startPlain()),
  });
  return against(undefined, ours, peers);
}

async function distance() {
  const far = await startDistantRedis(2);
  const { ours, ...peers } = await compareRequests({
    ours: side(startOurs({ redis: far })),
    'rate-limiter-flexible': side(startPlain({ redis: far, protection: 'flexible', ...ROOMY_FOR_PEERS })),
    'ours at 0 ms': side(startOurs({ redis: await startRedis() })),
  });
  return [
    {
      ...against('CPU', ours.cpuUs, pick(peers, 'cpuUs')),
      note: `a PING takes ${figure(far.roundTripMs, 'ms')}`,
    },
    { work: 'requests on 64 connections', unit: '/s', ours: ours.perSecond, peers: pick(peers, 'perSecond') },
  ];
}

async function withEveryPart() {
  const rungs = [
    { path: 'cached', cache: { scope: 'public' } },
    { path: 'deferred', post: true, limits: { total: ROOMY }, defer: {} },
  ];
  const routes = [...manyRoutes(1), ...rungs];
  const redis = await startRedis({ durable: true });
  const options = { ...EVERYTHING_ON, defer: { secret: DEFER_SECRET } };
  return { ours: () => startOurs({ redis, routes, options }), unprotected: () => startPlain({ routes }) };
}

async function idle() {
  const starters = await withEveryPart();
  const apps = { ours: await starters.ours(), unprotected: await starters.unprotected() };
  // V8 compacts its heap once, some 20 s after a start.
  await sleep(sized(25_000, 0));
  async function turn(app) {
    const [before, started] = [await app.call('cpuUs'), performance.now()];
    await sleep(sized(app === apps.ours ? 4000 : 1000, 200));
    return { percent: ((await app.call('cpuUs')) - before) / 10 / (performance.now() - started) };
  }
  const { ours, ...peers } = pick(await takeTurns(apps, turn, 3), 'percent');
  await checkTroubles(apps.ours, 'ours');
  return { unit: '% of a core', ours, peers, target: atMost(1) };
}

async function boot() {
  const redis = await startRedis();
  const sides = { limits: () => startOurs({ redis, options: {} }), ...(await withEveryPart()) };
  async function turn(start) {
    const app = await start();
    await app.stop();
    return { ms: app.bootMs };
  }
  const { limits, ours, unprotected } = pick(await takeTurns(sides, turn, 3), 'ms');
  const line = (work, ms) => ({
    work,
    unit: 'ms',
    ours: ms - unprotected,
    note: `to ${figure(unprotected, 'ms')}`,
    target: atMost(300),
  });
  return [line('limits on Redis', limits), line('with admin, cache and deferral', ours)];
}

async function instances() {
  const spec = { library: 'spillway', limit: 1000, periodMs: 60_000 };
  const sides = {
    one: { ...spec, namespace: 'one' },
    eight: { ...spec, namespace: 'eight', instances: 8 },
    peer: { ...spec, library: 'flexible' },
  };
  const { one, eight, peer } = await compareDecisions(
    sides,
    { keys: 100_000, inFlight: 200, redis: await startRedis() },
    { warmUpMs: 1500, rounds: 3 },
  );
  const flat = (work, name, unit) => ({
    work,
    unit,
    ours: eight[name],
    peers: { '1 instance': one[name] },
    target: FLAT,
  });
  return [
    flat("Redis commands per decision on 8, scripts' own included", 'commands', ''),
    flat('Redis CPU per decision on 8', 'redisUs', 'µs'),
    {
      work: 'decisions per Redis core',
      unit: '/s',
      ours: 1e6 / one.redisUs,
      peers: { 'rate-limiter-flexible': 1e6 / peer.redisUs },
    },
  ];
}

export const rows = {
  'Everything on, one caller, fastify': () => everythingOn('fastify', 0),
  ...Object.fromEntries(
    ADAPTERS.map((adapter) => [
      `Everything on, 1,000 callers, ${adapter}`,
      () => everythingOn(adapter, 1000),
    ]),
  ),
  'CPU by routes': routes,
  'CPU by callers': callers,
  'CPU by stacked limits': stackedLimits,
  'CPU by request body': bodies,
  'CPU by algorithm': algorithms,
  'CPU on a Cluster of three': cluster,
  '2 ms to Redis': distance,
  'Idle CPU': idle,
  'Import and boot time added': boot,
  Instances: instances,
};
