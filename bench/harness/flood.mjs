import { checkStatuses, startApp, startGenerator } from './apps.mjs';
import { check } from './row.mjs';
import { sized } from './settings.mjs';
import { quantile } from './statistics.mjs';

/** An answer later than this, counted from when its request was due, is no longer good. */
export const IN_TIME_MS = 250;
/** The start of a flood, which looks like a burst to every side, and is not counted. */
export const ONSET_MS = sized(2000, 200);
export const FLOOD_MS = ONSET_MS + sized(3000, 300);

const CLIENT_TIMEOUT_MS = sized(2000, 300);
const MOST_GENERATOR_LAG_MS = 50;

export const CPU_WORK = { cpuMs: 4 };
export const POOL_WORK = { waitMs: 40, poolSize: 10 };

/** The best of the `under-pressure-tuning` suite. */
export const UNDER_PRESSURE = { sampleInterval: 50, maxEventLoopDelay: 20 };

export const SIDES = {
  ours: { protection: 'spillway' },
  'under-pressure': { protection: 'under-pressure', options: UNDER_PRESSURE },
  unprotected: {},
};

/** `/ping` costs nothing, and opens connections. */
export const withPing = (routes) => [...routes, { path: 'ping' }];

export const stream = (path, perSecond, toMs, fromMs = 0) => ({
  request: { path: `/${path}` },
  perSecond,
  fromMs,
  toMs,
});

export const isGood = ({ status, degraded, tookMs }) => status === 200 && !degraded && tookMs <= IN_TIME_MS;

const capacities = new Map();

/** How many requests a second the unprotected app serves when it is kept busy and no more. Measured once a run. */
export async function capacityOf(adapter, work) {
  const id = JSON.stringify([adapter, work]);
  if (capacities.has(id)) return capacities.get(id);
  const [app, generator] = await Promise.all([
    startApp({ adapter, routes: withPing([{ path: 'r', work }]) }),
    startGenerator(),
  ]);
  const load = (path, ms) =>
    generator.call('closedLoop', { port: app.port, request: { path }, connections: 20, ms });
  await load('/ping', sized(300, 20));
  // The best of a few turns, since a low capacity would flatter every goodput.
  let capacity = 0;
  for (let turn = 0; turn < sized(4, 1); turn++) {
    const { count, ms, statuses } = await load('/r', sized(1200, 200));
    checkStatuses(statuses, 200, 'the unprotected app');
    capacity = Math.max(capacity, (1000 * count) / ms);
  }
  await Promise.all([app.stop(), generator.stop()]);
  capacities.set(id, capacity);
  return capacity;
}

/** Sends `streams` to a new app of that `spec`, and gives every request's record. `before(app)` runs just ahead of them. */
export async function offer(
  spec,
  streams,
  { reuse = true, connections = 1000, timeoutMs = CLIENT_TIMEOUT_MS, before, after } = {},
) {
  const [app, generator] = await Promise.all([
    startApp({ ...spec, routes: withPing(spec.routes) }),
    startGenerator(),
  ]);
  const { port } = app;
  if (reuse)
    await generator.call('openConnections', {
      port,
      count: sized(connections, Math.min(connections, 200)),
      path: '/ping',
    });
  await before?.(app);
  const run = await generator.call('openLoop', { port, streams, reuse, timeoutMs });
  const lagMs = quantile(
    run.records.map(({ lateMs }) => lateMs),
    0.99,
  );
  check(lagMs <= MOST_GENERATOR_LAG_MS, `the generator fell behind, by ${Math.round(lagMs)} ms at p99`);
  const seen = await after?.(app);
  // An app with a backlog would take seconds to notice a polite request to stop.
  await Promise.all([app.stop(spec.protection === 'spillway' ? undefined : 0), generator.stop()]);
  return { ...run, seen };
}

/** The records of some streams that were due in the counted part of a flood. */
export const counted = (records, ...streams) =>
  records.filter(
    ({ stream: name, dueMs }) => streams.includes(name) && dueMs >= ONSET_MS && dueMs < FLOOD_MS,
  );

export const goodputOf = (records, capacity, ms = FLOOD_MS - ONSET_MS) =>
  (1000 * records.filter(isGood).length) / ms / capacity;

/** The goodput of one route of ordinary priority at `load` times its capacity. */
export async function plainGoodput(side, work, load) {
  const capacity = await capacityOf('fastify', work);
  const streams = { flood: stream('r', load * capacity, FLOOD_MS) };
  const { records } = await offer({ ...side, routes: [{ path: 'r', work }] }, streams);
  return goodputOf(counted(records, 'flood'), capacity);
}
