import { SpillwayEvents } from '../events/spillway-events.js';
import { MemoryStore } from '../policy/store/memory-store.js';
import { fleetEvents, fleetInstances, fleetTraffic } from './fleet-summary.js';
import { Insight } from './insight.js';
import { p95Ms } from './traffic-meter.js';

let now: number;
let store: MemoryStore;

function instance(id: string) {
  const events = new SpillwayEvents();
  const standing = {
    id,
    host: id,
    pid: 1,
    level: 'normal',
    signals: {},
    shedding: false,
    redis: {},
    degraded: [],
    policyDigest: '',
  };
  const insight = new Insight({ store, events, refuses: () => true, describe: () => standing as never });
  const serve = (count: number, fields = {}) => {
    const request = { route: 'GET /a', status: 200, rung: 'live', durationMs: 7, ...fields };
    for (let index = 0; index < count; index++) events.emit('request', request as never);
  };
  return { events, insight, serve };
}

beforeEach(() => {
  now = 1_800_000_058_000;
  store = new MemoryStore(() => now);
});

test('adds up rates and the timeline across instances, without replays', async () => {
  const [a, b] = [instance('a'), instance('b')];
  for (let second = 0; second < 8; second++) {
    a.serve(10);
    a.serve(99, { replay: true });
    b.serve(30, { rung: 'refused', status: 429, durationMs: 0.1 });
    now += 1000;
    await Promise.all([a.insight.tick(), b.insight.tick()]);
  }
  now += 400;
  const { reports, timeline } = await a.insight.read();
  const traffic = fleetTraffic(reports).get('GET /a')!;
  expect(traffic.answers).toEqual([10, 0, 0, 0, 0, 30]);
  expect(p95Ms(traffic)).toBeCloseTo(9.75);
  expect(timeline.answers.live.slice(-9)).toEqual([0, 10, 10, 10, 10, 10, 10, 10, 10]);
  expect(timeline.answers.refused.at(-1)).toBe(30);
  expect(timeline.startAt + 292 * 1000).toBe(1_800_000_058_000);
});

test('spreads what was counted during a stall over its seconds', async () => {
  const { insight, serve } = instance('a');
  serve(100);
  now += 3000;
  await insight.tick();
  now += 400;
  expect((await insight.read()).timeline.answers.live.slice(-4)).toEqual([0, 33, 33, 34]);
});

test('shows a crashed instance as silent and later drops it; one that stops leaves at once', async () => {
  const [a, crashed, stopped] = [instance('a'), instance('crashed'), instance('stopped')];
  await Promise.all([crashed.insight.tick(), stopped.insight.tick()]);
  await stopped.insight.stop();
  const standing = async () =>
    fleetInstances((await a.insight.read()).reports, now).map(({ id, silent }) => [id, silent]);
  now += 10_000;
  await a.insight.tick();
  expect(await standing()).toEqual([
    ['a', false],
    ['crashed', true],
  ]);
  now += 55_000;
  expect(await standing()).toEqual([['a', false]]);
  expect(Object.keys(await store.read('reports'))).toEqual(['a']);
});

test('shows the same event on two instances once', async () => {
  const [a, b] = [instance('a'), instance('b')];
  for (const { events } of [a, b]) events.emit('level', { level: 'strained', previous: 'normal' });
  now += 1000;
  b.events.emit('redis', { role: 'cache', up: false, reason: 'the connection closed' });
  await b.insight.tick();
  expect(fleetEvents((await a.insight.read()).reports)).toMatchObject([
    { severity: 'error', message: 'Redis was lost (cache): the connection closed', instances: ['b'] },
    { severity: 'warn', message: 'Level went from normal to strained', instances: ['a', 'b'] },
  ]);
});
