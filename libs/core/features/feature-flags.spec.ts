import { SpillwayEvents } from '../events/spillway-events.js';
import { HealthMonitor } from '../health/health-monitor.js';
import { Fleet } from '../redis/fleet.js';
import { FeatureFlags } from './feature-flags.js';

beforeEach(() => jest.useFakeTimers({ now: 0 }));
afterEach(() => jest.useRealTimers());

const BY_CPU = { degradeAbove: { cpu: 0.9 }, restoreBelow: { cpu: 0.7 } };

function setUp(options = {}, routes = {}) {
  const events = new SpillwayEvents();
  const state = { cpu: () => 0.1 };
  const signals = { cpu: () => state.cpu(), memory: () => 0, heap: () => 0, jobs: () => NaN };
  const monitor = new HealthMonitor({ signals }, events, Date.now);
  const flags = new FeatureFlags(
    options,
    events,
    new Fleet(undefined, 'test', events),
    Date.now,
    monitor.signalNames,
  );
  for (const [name, priority] of Object.entries(routes)) flags.declare(name, priority);
  const changes = [];
  events.on('feature', ({ name, degraded }) => changes.push(`${degraded ? '-' : '+'}${name}`));
  monitor.start();
  void flags.start();
  const run = (seconds, cpu) => {
    if (cpu !== undefined) state.cpu = () => cpu;
    jest.advanceTimersByTime(seconds * 1000);
  };
  return { flags, monitor, state, changes, run, share: () => flags.list()[0].share };
}

it('degrades above one threshold, and returns gradually only below the other', () => {
  const { flags, changes, run } = setUp({ tips: BY_CPU });
  run(10, 0.89);
  expect(changes).toEqual([]);
  run(2, 0.91);
  expect(flags.list()).toMatchObject([{ degraded: true, cause: 'cpu above 0.9', share: 0 }]);
  run(60, 0.8);
  expect(flags.servesLite('tips')).toBe(true);
  run(5, 0.6);
  expect(Array.from({ length: 100 }, () => flags.servesLite('tips')).filter(Boolean)).toHaveLength(50);
  expect(flags.isDegraded('tips')).toBe(true);
  run(10);
  expect(changes).toEqual(['-tips', '+tips']);
});

it('degrades the least important first within 10 s, and is whole within 30 s of calm', () => {
  const { changes, run } = setUp(
    { b: { priority: 'normal' } },
    { d: 'critical', c: 'high', b: 'critical', a: 'low' },
  );
  run(3, 1);
  expect(changes).toEqual(['-a']);
  run(7);
  expect(changes).toHaveLength(4);
  run(10);
  run(27, 0.1);
  expect(changes).toEqual(['-a', '-b', '-c', '-d', '+d', '+c', '+b', '+a']);
});

it('degrades only low features while strained, and follows a forced level at once', () => {
  const { monitor, changes } = setUp({}, { tips: 'low', search: 'normal' });
  monitor.force('strained');
  expect(changes).toEqual(['-tips']);
});

it.each([
  ['thresholds', BY_CPU],
  ['the level', { priority: 'low' }],
  ['the level, when overloaded', {}],
])('does not flap when degrading removes the load (%s)', (_, options) => {
  const { state, changes, run, share } = setUp({ tips: options });
  state.cpu = () => 0.3 + 0.7 * share();
  run(900);
  expect(changes).toEqual(['-tips']);
});

it('holds longer each time it flaps, and forgets that after a quiet time', () => {
  const { run, share } = setUp({ tips: BY_CPU });
  const hold = (quiet) => {
    run(2, 1);
    let seconds = 0;
    for (; share() === 0; seconds++) run(1, 0.1);
    run(quiet);
    return seconds;
  };
  expect([hold(15), hold(15), hold(600), hold(15)]).toEqual([10, 20, 40, 10]);
});

it('does not stay degraded for a signal that cannot be read', () => {
  const { changes, run } = setUp({ tips: { degradeAbove: { cpu: 0.9, jobs: 5 } } });
  run(2, 1);
  run(25, 0.1);
  expect(changes).toEqual(['-tips', '+tips']);
});

it('puts an override over the forced list, and that over the signals', async () => {
  const { flags, changes, run } = setUp({}, { tips: 'low' });
  flags.configure({ degrade: ['tips'] });
  expect(flags.list()).toMatchObject([{ degraded: true, cause: 'policy' }]);
  await flags.restore('tips', { for: '5s' });
  run(4, 1);
  expect(flags.list()).toMatchObject([{ share: 1, override: { degraded: false, expiresAtMs: 5000 } }]);
  run(1, 0.1);
  expect(changes).toEqual(['-tips', '+tips', '-tips']);
  flags.configure({});
  run(30);
  await flags.degrade('tips');
  expect(flags.servesLite('tips')).toBe(true);
  await flags.auto('tips');
  expect(flags.servesLite('tips')).toBe(false);
});

it("lays thresholds over the code's, and takes them off again", () => {
  const { flags } = setUp({ tips: BY_CPU });
  const layer = { features: { tips: { degradeAbove: { cpu: 0.5 } } } };
  flags.check(layer);
  expect(flags.list()).toMatchObject([BY_CPU]);
  flags.configure(layer);
  expect(flags.list()).toMatchObject([{ degradeAbove: { cpu: 0.5 }, restoreBelow: { cpu: 0.45 } }]);
  flags.configure({});
  expect(flags.list()).toMatchObject([BY_CPU]);
});

it.each([
  [{ degrade: ['tip'] }, 'degrade.0: "tip" is not a feature; there are tips'],
  [{ features: { tip: {} } }, 'features.tip: "tip" is not a feature'],
  [
    { features: { tips: { degradeAbove: { cpus: 1 } } } },
    'degradeAbove.cpus: is not a signal; there are cpu,',
  ],
  [{ features: { tips: { degradeAbove: { cpu: 90 } } } }, 'must be a share from 0 to 1'],
  [{ features: { tips: { degradeAbove: {} } } }, 'degradeAbove: must name a signal'],
  [
    { features: { tips: { restoreBelow: { cpu: 0.95 } } } },
    'restoreBelow.cpu: must not be above degradeAbove',
  ],
])('refuses the layer %j, and changes nothing', (layer, message) => {
  const { flags } = setUp({ tips: BY_CPU });
  const before = flags.list();
  expect(() => flags.check(layer)).toThrow(message);
  expect(() => flags.configure(layer)).toThrow(message);
  expect(flags.list()).toEqual(before);
});

it('throws for bad options, names and durations', () => {
  expect(() => setUp({ tips: { ...BY_CPU, restoreBelow: { cpu: 1 } } })).toThrow(
    'features.tips.restoreBelow.cpu',
  );
  const { flags } = setUp({ tips: {} });
  expect(() => flags.isDegraded('constructor')).toThrow('is not a feature');
  expect(() => flags.degrade('tip')).toThrow('is not a feature');
  expect(() => flags.degrade('tips', { for: '5' })).toThrow('is not a duration');
  expect(() => flags.declare('a b', 'low')).toThrow('must be 1 to 64 letters');
});
