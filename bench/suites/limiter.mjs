import { startActor } from '../harness/actor.mjs';
import { ADAPTERS, ask, checkTroubles, compareRequests, startApp } from '../harness/apps.mjs';
import { compareDecisions, startDecider, startDeciders } from '../harness/deciders.mjs';
import { startRedis } from '../harness/redis.mjs';
import { check } from '../harness/row.mjs';
import { sized } from '../harness/settings.mjs';
import { fullestWindow, machineMs } from '../harness/statistics.mjs';
import { atMost, ratioAtLeast, ratioAtMost } from '../harness/table.mjs';
import { allOf, mapValues, pick, takeTurns } from '../harness/turns.mjs';

const RLF = 'rate-limiter-flexible';
const THROTTLER = '@nestjs/throttler';
const LIBRARIES = { ours: 'spillway', [RLF]: 'flexible', [THROTTLER]: 'nest-lab' };

const perMinute = (limit) => ({ limit, periodMs: 60_000 });
const NEVER_REACHED = perMinute(1e9);

const sidesWith = (rule, libraries = LIBRARIES) => mapValues(libraries, (library) => ({ library, ...rule }));
const IN_PROCESS = { ours: 'spillway', [RLF]: 'flexible' };

async function decisionsASecond(sides, load, target) {
  const { ours, ...peers } = pick(await compareDecisions(sides, load), 'perSecond');
  return { unit: '/s', ours, peers, target };
}

async function oneAtATime() {
  const rule = perMinute(100);
  const sides = {
    ...sidesWith(rule, IN_PROCESS),
    unpipelined: { library: 'flexible', pipelined: false, ...rule },
  };
  const line = await decisionsASecond(
    sides,
    { keys: 100_000, inFlight: 1, redis: await startRedis() },
    ratioAtLeast(1),
  );
  return {
    ...line,
    peers: { [`${RLF}, with or without pipelining`]: Math.max(...Object.values(line.peers)) },
  };
}

async function leaseSpeed() {
  const exact = { library: 'spillway', ...NEVER_REACHED };
  const sides = { ours: { ...exact, namespace: 'lease', options: { lease: true } }, 'our exact mode': exact };
  return decisionsASecond(sides, { keys: 1, inFlight: 1, redis: await startRedis() }, ratioAtLeast(5));
}

async function leaseError() {
  const [instances, limit, seconds] = [4, 4000, sized(3, 1)];
  const spec = { library: 'spillway', limit, periodMs: 1000, redis: await startRedis() };
  const fleets = await allOf({
    lease: startDeciders(instances, { ...spec, options: { lease: true } }),
    exact: startDeciders(instances, spec),
  });
  async function turn(fleet, name) {
    const startAt = machineMs() + 50;
    const demand = {
      key: `${name}-${startAt}`,
      perSecond: (2 * limit) / instances,
      ms: 1000 * seconds,
      graceMs: 1000,
      startAt,
    };
    const results = await Promise.all(fleet.map((decider) => decider.call('pace', demand)));
    for (const decider of fleet) await checkTroubles(decider, name);
    const admitted = results.flatMap(({ calls }) => calls.filter(({ allowed }) => allowed));
    const fullest = fullestWindow(
      admitted.map(({ askedAt, answeredAt }) => [askedAt, answeredAt]),
      1000,
    );
    return {
      over: 100 * Math.max(0, fullest / limit - 1),
      under: 100 * Math.max(0, 1 - admitted.length / (limit * seconds)),
    };
  }
  const { lease, exact } = await takeTurns(fleets, turn, 1);
  const line = (work, side) => ({
    work,
    unit: '%',
    ours: lease[side],
    peers: { 'our exact mode': exact[side] },
    target: atMost(5),
  });
  return [line('over-admission in the fullest window', 'over'), line('under-admission', 'under')];
}

async function refusals(adapter) {
  const redis = await startRedis();
  const spec = {
    adapter,
    redis,
    limit: 1,
    periodMs: 3_600_000,
    routes: [{ path: 'r', limits: { ip: '1/h' } }],
  };
  const apps = await allOf({
    ours: startApp({ ...spec, protection: 'spillway' }),
    [RLF]: startApp({ ...spec, protection: 'flexible' }),
    [THROTTLER]: startApp({ ...spec, protection: 'throttler' }),
  });
  for (const [name, app] of Object.entries(apps))
    check((await ask(app, '/r')).status === 200, `${name} refused the first request`);
  apps.bare = startActor('subjects/bare-http.mjs');
  const sides = mapValues(apps, (app) => ({ app, request: { path: '/r' }, status: 429 }));
  const { ours, bare, ...peers } = pick(
    await compareRequests(sides, { warmUpMs: 1500, turnMs: 400 }),
    'cpuUs',
  );
  const part = adapter === 'express' ? 0.2 : 0.5;
  return {
    unit: 'µs',
    ours,
    peers: {
      ...Object.fromEntries(Object.entries(peers).sort(([, a], [, b]) => a - b)),
      'bare node:http': bare,
    },
    target: {
      text: () => `≤ ${part}x, or ≤ 1.2x of bare`,
      met: (_, ratio) => ratio <= part || ours <= 1.2 * bare,
    },
  };
}

async function memoryPerKey() {
  const keys = sized(200_000, 20_000);
  async function turn(spec, name) {
    const decider = await startDecider(spec);
    const before = await decider.call('liveBytes');
    check(await decider.call('meet', keys), `${name} forgot keys`);
    const bytes = ((await decider.call('liveBytes')) - before) / keys;
    await decider.stop();
    return { bytes };
  }
  const { ours, ...peers } = pick(await takeTurns(sidesWith(perMinute(100), IN_PROCESS), turn, 1), 'bytes');
  return { unit: 'B', ours, peers, target: ratioAtMost(0.5) };
}

/** All sides meet the same fault at once, at a pace that leaves the machine idle. */
async function slowestAnswer(fault) {
  const redis = await startRedis();
  const deciders = await allOf(
    mapValues(sidesWith(NEVER_REACHED), (spec) => startDecider({ ...spec, redis })),
  );
  const demand = { key: 'k', perSecond: 200, ms: sized(1500, 400), graceMs: sized(1500, 100) };
  const faulting = new Promise((done) => setTimeout(() => done(redis.server[fault]()), demand.ms / 4));
  const results = await allOf(mapValues(deciders, (decider) => decider.call('pace', demand)));
  await faulting;
  check((await deciders.ours.call('troubles')).outages.length > 0, 'ours never noticed the fault');
  check(
    results.ours.calls.every(({ allowed }) => allowed),
    'ours did not admit a caller within its limit',
  );

  const slowest = ({ calls, endedAt }) =>
    Math.max(...calls.map(({ askedAt, answeredAt = endedAt }) => answeredAt - askedAt));
  const label = (name) =>
    results[name].calls.every(({ answeredAt }) => answeredAt) ? name : `${name}, still waiting at`;
  const peers = Object.fromEntries([RLF, THROTTLER].map((name) => [label(name), slowest(results[name])]));
  return { unit: 'ms', ours: slowest(results.ours), peers, target: atMost(100) };
}

export const rows = {
  'Decisions on Redis, 100,000 keys, 200 in flight': async () =>
    decisionsASecond(
      sidesWith(perMinute(100)),
      { keys: 100_000, inFlight: 200, redis: await startRedis() },
      ratioAtLeast(3),
    ),
  'Decisions on Redis, one hot key, 200 in flight': async () =>
    decisionsASecond(
      sidesWith(NEVER_REACHED),
      { keys: 1, inFlight: 200, redis: await startRedis() },
      ratioAtLeast(15),
    ),
  'Decisions on Redis, one at a time': oneAtATime,
  'Decisions in process, 100,000 keys': () =>
    decisionsASecond(sidesWith(perMinute(10_000), IN_PROCESS), { keys: 100_000, inFlight: 1 }),
  'Lease, one at a time': leaseSpeed,
  'Lease error, 4 instances at twice the limit': leaseError,
  ...Object.fromEntries(
    ADAPTERS.map((adapter) => [`CPU per refused request, ${adapter}`, () => refusals(adapter)]),
  ),
  'Memory per key in process, 200,000 keys': memoryPerKey,
  'Slowest answer, Redis killed': () => slowestAnswer('kill'),
  'Slowest answer, Redis frozen': () => slowestAnswer('freeze'),
};
