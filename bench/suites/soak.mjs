import { until } from '../../scripts/until.mjs';
import { checkTroubles, EVERYTHING_ON, startApp, startGenerator } from '../harness/apps.mjs';
import { CPU_WORK, withPing } from '../harness/flood.mjs';
import { DEFER_SECRET, ORDER } from '../harness/queues.mjs';
import { startRedis } from '../harness/redis.mjs';
import { check } from '../harness/row.mjs';
import { sized } from '../harness/settings.mjs';
import { fullestWindow, median, sum } from '../harness/statistics.mjs';
import { atMost, figure, FLAT } from '../harness/table.mjs';

const [WAVES, WAVE_MS] = sized([60, 10_000], [5, 300]);
const SHARED_LIMIT = 200;
const EVER_NEW = 2 ** 24;
const EXPECTED_STATUSES = new Set([200, 201, 202, 429, 503]);

/** Of the keys that docs/formats.md lists as having no TTL, those that outlast a drained queue. */
const KEPT = [
  /:cache1\}:(meta|tombstones|recency|sizes)$/,
  /:queue1\}:(meta|kept|requests:(meta|id|events|marker|pc))$/,
];

/** Whatever is stored lives a minute or less, so that ten minutes can show it level off. */
const ROUTES = [
  { path: 'own', limits: { ip: ['5/s', '20/min'] } },
  { path: 'login', limits: { ip: { rate: '3/10s', lockout: '30s' } }, priority: 'critical' },
  { path: 'shared', limits: { total: `${SHARED_LIMIT}/s` } },
  { path: 'slots', limits: { total: { rate: 10, algorithm: 'concurrency' } }, work: { waitMs: 100 } },
  { path: 'page', cache: { scope: 'public', ttl: '5s', stale: '30s' }, work: { answerBytes: 2000 } },
  { path: 'orders', post: true, limits: { total: '30/s' }, defer: { maxWait: '20s' } },
  { path: 'heavy', priority: 'low', work: CPU_WORK },
];

/** Every other wave also brings more CPU work than there is time for. */
function streamsOf(wave) {
  const stream = (perSecond, request) => ({
    perSecond,
    toMs: WAVE_MS,
    request: { callers: EVER_NEW, ...request },
  });
  return {
    own: stream(1000, { path: '/own' }),
    login: stream(200, { path: '/login', callers: 100 }),
    shared: stream(2 * SHARED_LIMIT, { path: '/shared' }),
    slots: stream(150, { path: '/slots' }),
    page: stream(200, { path: '/page?x={n}', paths: EVER_NEW }),
    orders: stream(60, { ...ORDER, callers: EVER_NEW }),
    heavy: stream(wave % 2 === 1 ? 500 : 20, { path: '/heavy' }),
  };
}

async function keysWithoutTtl({ client }) {
  const keys = [];
  for await (const batch of client.scanStream({ count: 1000 })) {
    const ttls = await Promise.all(batch.map((key) => client.pttl(key)));
    keys.push(...batch.filter((_, n) => ttls[n] === -1));
  }
  return keys;
}

async function soak() {
  const servers = [await startRedis(), await startRedis({ durable: true })];
  const [redis, queueRedis] = servers;
  const app = await startApp({
    protection: 'spillway',
    options: {
      ...EVERYTHING_ON,
      defer: { secret: DEFER_SECRET, redis: queueRedis.target, keepResults: '1min' },
    },
    routes: withPing(ROUTES),
    redis,
    nodeFlags: ['--max-old-space-size=256'],
  });
  const generator = await startGenerator();
  await generator.call('openConnections', { port: app.port, count: sized(1000, 200), path: '/ping' });

  const samples = [];
  const admitted = [];
  const statuses = {};
  for (let wave = 0; wave < WAVES; wave++) {
    const { startedAt, records } = await generator.call('openLoop', {
      port: app.port,
      streams: streamsOf(wave),
      timeoutMs: 10_000,
    });
    for (const { stream, status, dueMs, lateMs, tookMs } of records) {
      statuses[status] = (statuses[status] ?? 0) + 1;
      if (stream === 'shared' && status === 200)
        admitted.push([startedAt + dueMs + lateMs, startedAt + dueMs + tookMs]);
    }
    const keys = sum(await Promise.all(servers.map(({ client }) => client.dbsize())));
    samples.push({ megabytes: (await app.call('liveBytes')) / 1e6, keys });
    console.error(`Wave ${wave + 1} of ${WAVES}: ${figure(samples.at(-1).megabytes, 'MB')}, ${keys} keys`);
  }
  await checkTroubles(app, 'ours');
  check(statuses[202] > 0 && statuses[429] > 0 && admitted.length > 0, 'the flood did not reach the limits');
  const { rejections } = await app.call('troubles');
  await untilDrained(app);

  const lasting = (await Promise.all(servers.map(keysWithoutTtl))).flat();
  const strays = lasting.filter((key) => !KEPT.some((pattern) => pattern.test(key)));
  const unexpected = Object.entries(statuses).filter(([status]) => !EXPECTED_STATUSES.has(Number(status)));
  const fifth = (n, name) =>
    median(samples.slice((n * WAVES) / 5, ((n + 1) * WAVES) / 5).map((sample) => sample[name]));
  const levelsOff = (work, name, unit) => ({
    work,
    unit,
    ours: fifth(4, name),
    peers: { 'the middle fifth': fifth(2, name) },
    target: FLAT,
  });
  return [
    levelsOff('live memory in the last fifth', 'megabytes', 'MB'),
    levelsOff('Redis keys in the last fifth', 'keys'),
    { work: 'unhandled rejections', ours: rejections.length, target: atMost(0) },
    {
      work: 'errors and timeouts',
      ours: sum(unexpected.map(([, count]) => count)),
      note: `of ${figure(sum(Object.values(statuses)))} requests`,
      target: atMost(0),
    },
    {
      work: 'over-admission in the fullest window',
      unit: '%',
      ours: 100 * Math.max(0, fullestWindow(admitted, 1000) / SHARED_LIMIT - 1),
      target: atMost(0.1),
    },
    {
      work: 'keys with no TTL that are not listed as kept',
      ours: strays.length,
      note: strays.slice(0, 10).join(' '),
      target: atMost(0),
    },
  ];
}

/** A queued request has no TTL while it waits. */
async function untilDrained(app) {
  let runs;
  await until(async () => runs === (runs = await app.call('runs')), { timeoutMs: 60_000, intervalMs: 2500 });
}

export const rows = { 'Ten minutes of mixed flood': soak };
