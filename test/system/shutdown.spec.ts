import { setTimeout as sleep } from 'node:timers/promises';
import { startRedisServer } from '../../scripts/redis-server.mjs';
import { ADAPTERS, send } from '../support/app.js';
import { until } from '../support/until.js';
import { buildFixtureApp, startFixtureApp } from './support/fixture-app.js';
import { expectOrderlyShutdown } from './support/shutdown-cases.js';
import { freeAddress, Stage, startHaproxy } from './support/stage.js';

/** At the deadline a process ends by the signal. So exit code 0 means that it closed everything before then. */
const CLEAN = { code: 0, signal: null };
const BY_SIGNAL = { code: null, signal: 'SIGTERM' };
const POST = { method: 'POST' };

let main: string;
let stage: Stage;
let redis: Awaited<ReturnType<typeof startRedisServer>>;

beforeAll(() => void (main = buildFixtureApp()));
beforeEach(async () => {
  stage = new Stage();
  redis = await stage.keep(startRedisServer({ durable: true }));
});
afterEach(() => stage.clear());

const start = (env: Record<string, string>) =>
  stage.keep(startFixtureApp(main, { REDIS_URL: redis.url, DELAY: '1ms', DEADLINE: '10s', ...env }));

/** Returns the status URL of a deferred request that has begun to run. */
async function deferLongWork(app: Awaited<ReturnType<typeof start>>): Promise<string> {
  await send(`${app.url}/deferred/0`, POST);
  const { status, headers } = await send(`${app.url}/deferred/1000`, POST);
  expect(status).toBe(202);
  await until(() => app.output().includes('Long work began'));
  return headers.location!;
}

test('a rolling restart behind HAProxy drops no request, on either adapter, with the default delay', async () => {
  const startOn = (ADAPTER: string, PORT = '0') =>
    start({ ADAPTER, PORT, DELAY: undefined, DEADLINE: undefined });
  const apps = await Promise.all(ADAPTERS.map((adapter) => startOn(adapter)));
  const haproxy = await startHaproxy(stage, apps);

  const pids = new Set<number>();
  const failures: unknown[] = [];
  const traffic = new AbortController();
  const caller = async () => {
    while (!traffic.signal.aborted) {
      try {
        const { status, text } = await send(`${haproxy.url}/work/40`, { body: {} });
        if (status === 201) pids.add(JSON.parse(text).pid);
        else failures.push(status);
      } catch (error) {
        failures.push(error);
      }
      await sleep(10);
    }
  };
  const callers = Array.from({ length: 8 }, caller);
  // Only the end of a program's output is kept, so it is read as it goes by.
  const notes = new Set<string>();
  const readLog = () =>
    haproxy
      .output()
      .match(/shop-\d is DOWN, reason: [^,]+|retries=\+?\d/g)
      ?.forEach((note) => notes.add(note));
  const reading = setInterval(readLog, 200);

  try {
    await until(() => pids.size === 2);
    for (const [index, app] of apps.entries()) {
      expect(await app.stop()).toEqual(CLEAN);
      const { pid } = await startOn(ADAPTERS[index], new URL(app.url).port);
      await until(() => pids.has(pid));
    }
  } finally {
    traffic.abort();
    await Promise.all(callers);
    clearInterval(reading);
    readLog();
  }

  expect(failures).toEqual([]);
  // Readiness took each instance out, and no retry hid a refused connection.
  expect([...notes].toSorted()).toEqual([
    'retries=0',
    'shop-1 is DOWN, reason: Layer7 wrong status',
    'shop-2 is DOWN, reason: Layer7 wrong status',
  ]);
});

describe.each(ADAPTERS)('on %s', (ADAPTER) => {
  test('SIGTERM fails readiness first', async () => {
    const app = await start({ ADAPTER, DELAY: '1s' });
    await expectOrderlyShutdown(app);
    expect(await app.exited).toEqual(CLEAN);
  });

  test('an open event stream does not hold the process', async () => {
    const app = await start({ ADAPTER });
    const stream = (await fetch(`${app.url}/events`)).body!.getReader();
    expect(Buffer.from((await stream.read()).value!).toString()).not.toBe('');
    expect(await app.stop()).toEqual(CLEAN);
  });

  test('with Redis absent since boot, it exits within the deadline', async () => {
    const app = await start({ ADAPTER, REDIS_URL: `redis://${await freeAddress()}` });
    expect((await send(`${app.url}/health/ready`)).status).toBe(200);
    expect(await app.stop()).toEqual(CLEAN);
  });
});

test.each([
  ['freeze', 'express'],
  ['kill', 'fastify'],
])('after a %s of Redis during a deferred request, %s exits within the deadline', async (fault, ADAPTER) => {
  const app = await start({ ADAPTER });
  await deferLongWork(app);
  await redis[fault]();
  expect(await app.stop()).toEqual(CLEAN);
});

test('a deferred request that is running finishes, and another instance gives its answer', async () => {
  const app = await start({});
  const location = await deferLongWork(app);
  expect(await app.stop()).toEqual(CLEAN);

  const { json } = await send((await start({})).url + location);
  expect(json).toMatchObject({ state: 'done', response: { status: 201, body: { pid: app.pid } } });
});

test.each([
  ['first', 'express'],
  ['last', 'fastify'],
])('enableShutdownHooks, called %s, waits for the drain on %s', async (SHUTDOWN_HOOKS, ADAPTER) => {
  await expectOrderlyShutdown(await start({ SHUTDOWN_HOOKS, ADAPTER, DELAY: '1s' }));
});

describe("when the app's own hook hangs, and Nest listens for signals too", () => {
  const hanging = { SHUTDOWN_HOOKS: 'first', CLOSING_MS: '600000' };

  test('the deadline ends the process', async () => {
    const app = await start({ ...hanging, DEADLINE: '1s' });
    expect(await app.stop(10_000)).toEqual(BY_SIGNAL);
  });

  test('a second signal ends the process', async () => {
    const app = await start({ ...hanging, DEADLINE: '10min' });
    app.signal('SIGTERM');
    await until(() => app.output().includes('Resources closed'));
    expect(await app.stop(10_000)).toEqual(BY_SIGNAL);
  });
});
