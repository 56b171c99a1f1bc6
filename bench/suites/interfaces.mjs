import {
  ADMIN_HEADERS,
  checkStatuses,
  checkTroubles,
  compareRequests,
  costOf,
  EVERYTHING_ON,
  startApp,
  startGenerator,
} from '../harness/apps.mjs';
import { compareDecisions } from '../harness/deciders.mjs';
import { startIntake } from '../harness/queues.mjs';
import { startRedis } from '../harness/redis.mjs';
import { manyRoutes, overRoutes } from '../harness/routes.mjs';
import { check } from '../harness/row.mjs';
import { figure } from '../harness/table.mjs';
import { allOf, mapValues, pick, takeTimedTurns } from '../harness/turns.mjs';

const BRIEF = { warmUpMs: 700, turnMs: 200, rounds: 3 };
const SIZES = [1, 1000];

const startOurs = async (spec) =>
  startApp({ protection: 'spillway', options: EVERYTHING_ON, redis: await startRedis(), ...spec });

function cpuLine(work, { ours, ...peers }) {
  return { work, unit: 'µs', ours: ours.cpuUs, peers: pick(peers, 'cpuUs') };
}

/** A side is an app and the options of `time` in subjects/injectables.mjs. */
function compareCalls(sides) {
  async function turn({ app, ...options }, name, ms) {
    async function work() {
      const result = await app.call('inside', 'time', { keys: 10, inFlight: 64, ...options, ms });
      check(result.wrong === 0, `${name} gave wrong answers`);
      return result;
    }
    const cost = await costOf(work, [app], app.redis);
    await checkTroubles(app, name);
    return cost;
  }
  return takeTimedTurns(sides, turn, { ...BRIEF, warmUpMs: 400 });
}

async function injectables() {
  const routes = manyRoutes(1, { feature: 'extras' });
  const { app, peer } = await allOf({
    app: startOurs({ routes }),
    peer: startApp({ protection: 'cache-interceptor', routes, redis: await startRedis() }),
  });
  const alone = async (work, options) => cpuLine(work, await compareCalls({ ours: { app, ...options } }));
  async function cacheHit(work, options) {
    const sides = {
      ours: { app, call: 'cacheGet', local: true, ...options },
      'cache-manager wrap': { app: peer, call: 'cacheManagerWrap', ...options },
    };
    return cpuLine(work, await compareCalls(sides));
  }
  return [
    await alone('Limiter.consume, 10 keys', { call: 'consume', rate: '1000000000/min' }),
    await alone('Limiter.consume, 1,000,000 keys', { call: 'consume', rate: '100/h', keys: 1_000_000 }),
    await alone('FeatureFlags.isDegraded, awaited', { call: 'isDegraded', feature: 'extras', local: true }),
    await cacheHit('SpillwayCache.get, 100 B', { valueBytes: 100 }),
    await cacheHit('SpillwayCache.get, 1 MB', { valueBytes: 1e6, inFlight: 2 }),
  ];
}

async function storageCalls(keys) {
  const rule = { limit: 1e9, periodMs: 60_000 };
  const sides = {
    ours: { library: 'spillway-storage', ...rule },
    '@nest-lab': { library: 'nest-lab', ...rule },
  };
  const { ours, ...peers } = pick(
    await compareDecisions(sides, { keys, inFlight: 200, redis: await startRedis() }, BRIEF),
    'perSecond',
  );
  return { unit: '/s', ours, peers };
}

async function storageRequests(size) {
  const spec = { routes: manyRoutes(size), limit: 1e9, periodMs: 60_000, redis: await startRedis() };
  const protections = { ours: 'throttler-on-spillway', '@nest-lab': 'throttler' };
  const sides = mapValues(protections, (protection) => ({
    app: startApp({ ...spec, protection }),
    request: overRoutes(size),
  }));
  return cpuLine(undefined, await compareRequests(sides, BRIEF));
}

async function messages(transport, size, load) {
  const spec = { transport, routes: manyRoutes(size) };
  const apps = await allOf({ ours: startOurs(spec), unprotected: startApp(spec) });
  const costs = await compareRequests(
    mapValues(apps, (app) => ({ app, ...load })),
    { ...BRIEF, warmUpMs: 1200 },
  );
  for (const [name, app] of Object.entries(apps))
    check((await app.call('runs')) === costs[name].sent, `${name} did not run a handler for each message`);
  check((await apps.ours.redis.client.keys('*:l1:*')).length > 0, 'ours counted nothing');
  return cpuLine(undefined, costs);
}

const graphql = (size) =>
  messages('graphql', size, { request: { path: '/graphql?query=%7Br{n}%7D', paths: size, callers: 1000 } });
const webSocket = (size) =>
  messages('ws', size, { loop: 'webSocketLoop', request: { paths: size }, status: 'answer' });

async function client(size) {
  const [app, generator] = await Promise.all([startOurs({ routes: manyRoutes(size) }), startGenerator()]);
  function turn(viaClient, name, ms) {
    async function work() {
      const result = await generator.call('fetchLoop', {
        port: app.port,
        paths: size,
        viaClient,
        connections: 16,
        ms,
      });
      checkStatuses(result.statuses, 200, name);
      return result;
    }
    return costOf(work, [generator]);
  }
  return cpuLine("the caller's CPU", await takeTimedTurns({ ours: true, fetch: false }, turn, BRIEF));
}

async function endpoints(size) {
  const [app, generator] = await Promise.all([startIntake({ routes: manyRoutes(size) }), startGenerator()]);
  // Metrics and the state have something to say of a route only once it has had traffic.
  await generator.call('closedLoop', {
    port: app.port,
    request: overRoutes(size),
    connections: 16,
    total: 2 * size,
  });
  const get = (path, headers) => ({ app, request: { path, headers }, connections: 4 });
  const sides = {
    route: get('/r0'),
    'status URL': get(app.statusPath),
    '/health/live': get('/health/live'),
    '/health/ready': get('/health/ready'),
    '/health': get('/health'),
    metrics: get('/metrics', ADMIN_HEADERS),
    'admin state': get('/spillway/api/state', ADMIN_HEADERS),
    'dashboard page': get('/spillway', { 'accept-encoding': 'gzip, br' }),
  };
  const { route, ...costs } = await compareRequests(sides, { warmUpMs: 300, turnMs: 150, rounds: 3 });
  return Object.entries(costs).map(([name, ours]) => cpuLine(name, { ours, 'a limited route': route }));
}

const bySize = (title, noun, measure, sizes = SIZES) =>
  sizes.map((size) => [`${title}, ${figure(size, noun)}${size === 1 ? '' : 's'}`, () => measure(size)]);

export const rows = Object.fromEntries([
  ['CPU per call of an injectable', injectables],
  ...bySize('Throttler storage, increments', 'key', storageCalls, [10, 1_000_000]),
  ...bySize('Throttler storage, CPU per request', 'route', storageRequests),
  ...bySize('GraphQL, CPU per query', 'resolver', graphql),
  ...bySize('WebSocket, CPU per message', 'handler', webSocket),
  ...bySize('Client', 'route', client),
  ...bySize('Endpoints, CPU per request', 'route', endpoints),
]);
