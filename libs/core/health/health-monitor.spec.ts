import childProcess from 'node:child_process';
import { until } from '../../../test/support/until.js';
import { SpillwayEvents } from '../events/spillway-events.js';
import { HealthMonitor } from './health-monitor.js';
import { Shrink } from './shrink.js';
import { Vitals } from './vitals.js';

describe('on a fake clock', () => {
  beforeEach(() => jest.useFakeTimers());
  afterEach(() => jest.useRealTimers());

  function setUp({ signals = {}, thresholds = {} } = {}) {
    const events = new SpillwayEvents();
    const state = { cpu: 0.1, blockedMs: 0, levels: [], notices: [] };
    const clock = () => Date.now() + state.blockedMs;
    const machine = { cpu: () => state.cpu, memory: () => 0.1, heap: () => 0.1 };
    const monitor = new HealthMonitor({ signals: { ...machine, ...signals }, thresholds }, events, clock);
    events.on('level', ({ level }) => state.levels.push(level));
    events.on('notice', ({ message }) => state.notices.push(message));
    monitor.start();
    const run = async (seconds, each = () => {}) => {
      for (let second = 0; second < seconds; second++) {
        each(second);
        await jest.advanceTimersByTimeAsync(1000);
      }
    };
    const requests = (count, more) => {
      const usual = { route: 'GET /', status: 200, rung: 'live', durationMs: 10, streamed: false };
      for (let index = 0; index < count; index++) events.emit('request', { ...usual, ...more });
    };
    return { events, monitor, state, run, requests, shrink: new Shrink(events, clock) };
  }

  it('rises after two bad samples, and falls after five clearly better ones', async () => {
    const { monitor, state, run } = setUp();
    await run(6, (second) => (state.cpu = second % 2 ? 0.1 : 1));
    expect(state.levels).toEqual([]);
    await run(2, () => (state.cpu = 0.9));
    await run(20, (second) => (state.cpu = second % 7 ? 0.8 : 0.9));
    await run(2, () => (state.cpu = 1));
    await run(4, () => (state.cpu = 0.1));
    expect(monitor.level).toBe('overloaded');
    await run(1);
    expect(state.levels).toEqual(['strained', 'overloaded', 'normal']);
  });

  it('names the signals that raised the level', async () => {
    const { events, state, run } = setUp();
    const causes: unknown[] = [];
    events.on('level', ({ cause }) => causes.push(cause));
    await run(2, () => (state.cpu = 0.8761));
    await run(5, () => (state.cpu = 0.1));
    expect(causes).toEqual(['cpu at 0.876', undefined]);
  });

  it('measures a blocked event loop', async () => {
    const { monitor, state, run } = setUp();
    await run(1);
    expect(monitor.signals.eventLoop).toBe(0);
    state.blockedMs = 3000;
    jest.advanceTimersByTime(250);
    expect(monitor.signals.eventLoop).toBe(3000);
  });

  it("follows the app's own signal", async () => {
    const { monitor, run } = setUp({
      signals: { jobs: async () => 70 },
      thresholds: { jobs: { strained: 50 } },
    });
    await run(3);
    expect([monitor.signals.jobs, monitor.level]).toEqual([70, 'strained']);
  });

  it.each([
    ['is not a finite number', () => NaN],
    ['is not a finite number', async () => '7'],
    ['fails: no pool', () => Promise.reject(new Error('no pool'))],
    ['fails', () => JSON.parse('{')],
    ['hangs', () => new Promise(() => {})],
  ])('ignores and reports once a signal that %s', async (fault, broken) => {
    let reader = () => 1;
    const { monitor, state, run } = setUp({ signals: { jobs: () => reader() } });
    await run(1);
    reader = broken;
    await run(6);
    expect(monitor.signals).not.toHaveProperty('jobs');
    expect(state.notices.filter((notice) => notice.includes('jobs'))).toEqual([
      expect.stringContaining(fault),
    ]);
    reader = () => 2;
    await run(30);
    expect(monitor.signals.jobs).toBe(2);
  });

  it('finds nothing wrong with a slow route, streams, refusals or one error in three', async () => {
    const { monitor, state, run, requests } = setUp();
    await run(20, (second) => {
      requests(30, { route: 'GET /report', durationMs: 2000 + 500 * (second % 4) });
      requests(30, { durationMs: 60_000, streamed: true });
      requests(300, { rung: 'refused', status: 503, cause: 'shrunk' });
    });
    expect(monitor.signals).toMatchObject({ latency: 0, errors: 0, shed: 0 });
    await run(9, () => [requests(2), requests(1, { status: 500 })]);
    expect(state.levels).toEqual([]);
  });

  it.each([
    ['latency', 1500, { durationMs: 1500 }, 'strained'],
    ['errors', 1, { status: 500 }, 'overloaded'],
    ['shed', 1, { status: 503, rung: 'refused', cause: 'overload' }, 'overloaded'],
  ])('keeps seeing %s', async (signal, value, request, level) => {
    const { monitor, run, requests } = setUp();
    await run(3, () => requests(50));
    await run(120, () => requests(50, request));
    expect([monitor.signals[signal], monitor.level]).toEqual([value, level]);
  });

  it('can be forced, and stops', async () => {
    const { monitor, state, run } = setUp();
    monitor.force('overloaded');
    await run(6);
    monitor.force(undefined);
    monitor.stop();
    await run(3, () => (state.cpu = 1));
    expect(state.levels).toEqual(['overloaded', 'normal']);
  });

  it('shrinks by 0.7, then by halves to a floor, and is whole within 30 s of calm', async () => {
    const { state, run, shrink } = setUp();
    const factors = new Set();
    state.cpu = 0.9;
    await run(30, () => factors.add(shrink.factor));
    expect([...factors]).toEqual([1, 0.7, 0.35, 0.175, 0.1]);
    await run(1, () => (state.cpu = 0.5));
    expect(shrink.factor).toBeCloseTo(0.12);
    await run(20);
    expect(shrink.factor).toBe(1);
  });
});

it.each([
  [{ thresholds: { cpus: { strained: 1 } } }, 'health.thresholds.cpus: is not a signal'],
  [{ thresholds: { cpu: { strained: 85 } } }, 'must be a share from 0 to 1'],
  [{ thresholds: { cpu: { strained: 0.9, overloaded: 0.8 } } }, 'strained is above overloaded'],
  [{ signals: { jobs: 5 } }, 'signals.jobs: must be a function'],
])('refuses %j', (options, message) => {
  expect(() => new HealthMonitor(options, new SpillwayEvents())).toThrow(message);
});

it('reads a saturated thread as a full CPU, and the machine without a subprocess', async () => {
  const spies = ['spawn', 'exec', 'execFile', 'spawnSync', 'execSync', 'execFileSync'].map((name) =>
    jest.spyOn(childProcess, name),
  );
  await new Promise(setImmediate);
  const vitals = new Vitals(new SpillwayEvents());
  for (const end = performance.now() + 5; performance.now() < end;);
  const { cpu, heap } = vitals.sample(0, 5);
  expect(cpu).toBe(1);
  if (vitals.host) await until(() => vitals.host.memory.read(0) > 0 && vitals.host.cpu.read(0) >= 0);
  await until(() => Object.values(vitals.host ?? {}).every((gauge: any) => gauge.askedAtMs === undefined));
  expect(heap).toBeGreaterThan(0);
  for (const spy of spies) expect(spy).not.toHaveBeenCalled();
});
