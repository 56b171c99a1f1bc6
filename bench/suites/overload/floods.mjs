import { startActor } from '../../harness/actor.mjs';
import { ADAPTERS, costOf, startApp, startGenerator } from '../../harness/apps.mjs';
import {
  capacityOf,
  counted,
  CPU_WORK,
  FLOOD_MS,
  goodputOf,
  IN_TIME_MS,
  isGood,
  offer,
  POOL_WORK,
  SIDES,
  stream,
} from '../../harness/flood.mjs';
import { sized } from '../../harness/settings.mjs';
import { percentOf, quantile } from '../../harness/statistics.mjs';
import { atLeast, atMost, figure } from '../../harness/table.mjs';
import { allOf, pick, takeTimedTurns, takeTurns } from '../../harness/turns.mjs';

const WORKLOADS = {
  'CPU in the handler': { work: CPU_WORK, goodput: 0.8 },
  'await, then CPU': { work: { waitMs: 10, ...CPU_WORK }, goodput: 0.7 },
  'a saturated pool': { work: POOL_WORK, goodput: 0.9 },
  'a saturated pool beside a slow route': { work: POOL_WORK, goodput: 0.9, slowRoute: true },
  'CPU, a new connection per request': { work: CPU_WORK, goodput: 0.7, reuse: false },
};

/** In capacities, ten in all. `critical` and `high` fit together, and leave room for a little of `normal`. */
const MIX = { critical: 0.2, high: 0.4, normal: 4.7, low: 4.7 };
const PRIORITIES = Object.keys(MIX);
const SLOW_MS = 500;
const CALM_MS = sized(1500, 200);

/** An answer of the wrong status never came, as far as its caller is concerned. */
const p99 = (records) =>
  quantile(
    records.map(({ status, tookMs }) => (status === 200 ? tookMs : Infinity)),
    0.99,
  );
const degradedP99 = (records) => p99(records.filter(({ degraded }) => degraded));

async function flood(adapter, { work, slowRoute, reuse }, side) {
  const capacity = await capacityOf(adapter, work);
  const ours = side === SIDES.ours;
  const routes = [
    ...PRIORITIES.map((priority) => ({ path: priority, priority, work })),
    { path: 'slow', work: { waitMs: SLOW_MS } },
    ...(ours ? [{ path: 'rung', priority: 'low', feature: 'extras', work }] : []),
  ];
  const streams = Object.fromEntries(
    PRIORITIES.map((name) => [name, stream(name, MIX[name] * capacity, FLOOD_MS)]),
  );
  streams.probe = stream(ours ? 'health/ready' : 'ping', 40, FLOOD_MS);
  if (slowRoute) streams.slow = stream('slow', 100, FLOOD_MS);
  if (ours) streams.rung = stream('rung', 40, FLOOD_MS);
  if (ours) streams.calm = stream('normal', capacity / 2, FLOOD_MS + CALM_MS, FLOOD_MS);

  const { records } = await offer({ adapter, routes, ...side }, streams, { reuse });
  const flooding = records.filter(({ stream: name }) => name in MIX || name === 'rung');
  const calm = records.filter(({ stream: name }) => name === 'calm');
  const lastRefused = calm.findLast(({ status }) => status !== 200);
  return {
    ...Object.fromEntries(PRIORITIES.map((name) => [name, percentOf(counted(records, name), isGood)])),
    goodput: goodputOf(counted(flooding, ...PRIORITIES, 'rung'), capacity),
    withOnset: goodputOf(flooding, capacity, FLOOD_MS),
    probe: p99(counted(records, 'probe')),
    degraded: degradedP99(counted(records, 'rung')),
    slow: percentOf(
      counted(records, 'slow'),
      ({ status, tookMs }) => status === 200 && tookMs <= SLOW_MS + IN_TIME_MS,
    ),
    refusing: lastRefused ? lastRefused.dueMs - FLOOD_MS : 0,
  };
}

async function compareFloods(adapter, workload) {
  const sides = adapter === 'fastify' ? SIDES : { ours: SIDES.ours, unprotected: SIDES.unprotected };
  const { ours, ...peers } = await takeTurns(sides, (side) => flood(adapter, workload, side), 1);
  const line = (work, name, unit, target) => ({
    work,
    unit,
    target,
    ours: ours[name],
    peers: pick(peers, name),
  });
  const capacity = figure(await capacityOf(adapter, workload.work), '/s');
  const inOrder = ours.high >= ours.normal && ours.normal >= ours.low && ours.high > ours.low;
  return [
    {
      ...line('goodput', 'goodput', '', atLeast(workload.goodput)),
      note: `${figure(ours.withOnset)} with the onset; capacity ${capacity}`,
    },
    line('critical served in time', 'critical', '%', atLeast(99)),
    {
      work: 'high served in time',
      unit: '%',
      ours: ours.high,
      note: `normal ${figure(ours.normal, '%')}, low ${figure(ours.low, '%')}`,
      target: { text: () => 'high ≥ normal ≥ low', met: () => inOrder },
    },
    ...(workload.slowRoute ? [line('slow route served in time', 'slow', '%', atLeast(99))] : []),
    line('probes, p99', 'probe', 'ms', atMost(50)),
    { work: 'degraded answers, p99', unit: 'ms', ours: ours.degraded, target: atMost(100) },
    { work: 'refusals end after', unit: 'ms', ours: ours.refusing, target: atMost(1000) },
  ];
}

/** The whole flood has a rung, so that rungs compete with the handlers. */
async function floodWithRung(adapter, work) {
  const capacity = await capacityOf(adapter, work);
  const routes = [
    { path: 'critical', priority: 'critical', work },
    { path: 'r', work, cache: { scope: 'public' } },
  ];
  const streams = {
    critical: stream('critical', MIX.critical * capacity, FLOOD_MS),
    // The cache would make one load of all requests for one path, and then there would be no overload.
    flood: {
      ...stream('r', (10 - MIX.critical) * capacity, FLOOD_MS),
      request: { path: '/r?id={n}', paths: 200 },
    },
  };
  async function turn(side) {
    const { records } = await offer({ adapter, routes, ...side }, streams);
    const flooding = counted(records, 'flood');
    return {
      p99: degradedP99(flooding),
      degraded: percentOf(flooding, ({ degraded }) => degraded),
      critical: percentOf(counted(records, 'critical'), isGood),
    };
  }
  const { ours } = await takeTurns({ ours: SIDES.ours }, turn, 1);
  return [
    {
      work: 'degraded answers, p99',
      unit: 'ms',
      ours: ours.p99,
      note: `${figure(ours.degraded, '%')} of the flood`,
      target: atMost(100),
    },
    { work: 'critical served in time', unit: '%', ours: ours.critical, target: atLeast(99) },
  ];
}

/** What nine refusals cost is lost to the tenth request, however they are chosen. */
async function refusalOnNewConnection() {
  const perSecond = 2000;
  const apps = await allOf({
    ours: startApp({ protection: 'spillway', routes: [{ path: 'r', limits: { ip: '1/h' } }] }),
    'bare node:http': startActor('subjects/bare-http.mjs'),
  });
  const generator = await startGenerator();
  function turn(app, _name, ms) {
    const load = {
      port: app.port,
      streams: { flood: stream('r', perSecond, ms) },
      reuse: false,
      timeoutMs: 2000,
    };
    return costOf(
      async () => ({ count: (await generator.call('openLoop', load)).records.length, ms }),
      [app],
    );
  }
  const { ours, ...peers } = pick(await takeTimedTurns(apps, turn, { warmUpMs: 2000, turnMs: 500 }), 'cpuUs');
  return { unit: 'µs', ours, peers };
}

export const rows = Object.fromEntries([
  ['CPU to refuse on a new connection', refusalOnNewConnection],
  ...Object.entries(WORKLOADS).flatMap(([name, workload]) =>
    ADAPTERS.map((adapter) => [`10x, ${name}, ${adapter}`, () => compareFloods(adapter, workload)]),
  ),
  ...ADAPTERS.map((adapter) => [
    `10x with a cache rung, CPU in the handler, ${adapter}`,
    () => floodWithRung(adapter, CPU_WORK),
  ]),
]);
