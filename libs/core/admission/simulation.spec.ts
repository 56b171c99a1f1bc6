import { fourRoutes, HEALTHY, OVERLOADS, overload, threePriorities } from './simulation/scenarios.js';
import { inTime, p99, served, Service } from './simulation/service.js';

const SEEDS = [1, 2, 3];

describe.each(OVERLOADS)('overload: $name', (scenario) => {
  const { capacity, goodput } = scenario;

  it.each(SEEDS)('keeps working at ten times its capacity (seed %d)', (seed) => {
    const service = overload(scenario, seed, 10);
    const work = [
      ...service.between(4, 12, { route: 'main' }),
      ...service.between(4, 12, { route: 'login' }),
    ];
    expect(inTime(work) / 8 / capacity).toBeGreaterThan(goodput);
    expect(served(service.between(2, 12, { route: 'login' }))).toBeGreaterThanOrEqual(0.99);
    expect(p99(service.between(4, 12, { route: 'probe' }))).toBeLessThan(50);
    expect(p99(service.between(4, 12, { outcome: 'degraded' }))).toBeLessThan(100);
    expect(served(service.between(13, 15))).toBe(1);
    expect(service.shed.filter(({ route }) => route === 'slow')).toHaveLength(0);
    expect(service.between(0, 15, { route: 'slow' }).filter(({ ms }) => ms > 750)).toHaveLength(0);
    expect(service.admission.stats()).toEqual({ queued: 0, inFlight: 0, limit: undefined });
    expect(service.admission.shedding).toBe(false);
  });

  it.each([1.3, 3])('keeps working at %d times its capacity', (times) => {
    const service = overload(scenario, 1, times, { hasRung: false });
    const work = [
      ...service.between(5, 12, { route: 'main' }),
      ...service.between(5, 12, { route: 'login' }),
    ];
    expect(inTime(work) / 7 / capacity).toBeGreaterThan(goodput);
  });

  it('finds its footing when overloaded from the first request', () => {
    const service = overload(scenario, 1, 10, { from: 0, hasRung: false });
    const work = [
      ...service.between(6, 12, { route: 'main' }),
      ...service.between(6, 12, { route: 'login' }),
    ];
    expect(inTime(work) / 6 / capacity).toBeGreaterThan(goodput);
  });

  it.each([0, 4])(
    'finds its footing within two seconds when four routes are flooded at second %d',
    (from) => {
      const service = fourRoutes(scenario, 2, from);
      const critical = service.between(from + 2, from + 5, { route: 'critical' });
      expect(inTime(service.between(from + 2, from + 5)) / 3 / capacity).toBeGreaterThan(goodput);
      expect(inTime(critical) / critical.length).toBeGreaterThanOrEqual(0.99);
    },
  );

  it('sheds low before normal before high', () => {
    const service = threePriorities(scenario, 1);
    const share = (priority) => served(service.between(5, 8, { priority }));
    expect(share('high')).toBe(1);
    expect(share('normal')).toBeGreaterThan(0.1);
    expect(share('low')).toBeLessThan(0.01);
  });
});

describe('a healthy service is never refused', () => {
  it.each(Object.keys(HEALTHY))('%s', (name) => {
    for (const seed of SEEDS) {
      const service = new Service(seed);
      HEALTHY[name](service);
      service.run();
      expect({ seed, shed: service.shed.length }).toEqual({ seed, shed: 0 });
    }
  });
});

it.each([
  ['a jump to 1,000 on uneven I/O, from cold', 31],
  ['a dependency that slows down gradually', 7],
])('lifts a limit that was set by mistake: %s', (name, seed) => {
  const service = new Service(seed);
  HEALTHY[name](service);
  service.run();
  expect(service.shed).toHaveLength(0);
});

it.each([5, 8, 12])('spares a slow route whose first answers come during a flood (seed %d)', (seed) => {
  const service = overload(
    OVERLOADS.find(({ slow }) => slow),
    seed,
    10,
    { from: 0 },
  );
  expect(service.shed.filter(({ route }) => route === 'slow')).toHaveLength(0);
});

describe.each([64, 1000])('%d clients that each wait for their answer', (clients) => {
  const AWAITS = { no: 0, 'a 0.1 ms': 0.1, 'a 2 ms': 2 };

  describe.each([
    { cpuMs: 0.1, seconds: 2 },
    { cpuMs: 1, seconds: 7 },
  ])('on a route of $cpuMs ms', ({ cpuMs, seconds }) => {
    it.each(Object.keys(AWAITS))('are all served, at full speed, with %s await', (name) => {
      const [guarded, bare] = [true, false].map((admits) => {
        const service = new Service(1);
        const costMs = () => cpuMs * (0.8 + 0.4 * service.random());
        const work = AWAITS[name] ? service.io(AWAITS[name], costMs) : service.cpu(costMs);
        if (!admits) service.admission.stop();
        service.clients(clients, 0, seconds, { work, connects: true });
        service.run();
        return {
          shed: service.shed.length,
          perMs:
            service.requests.length /
            service.requests.reduce((lastMs, { due, ms }) => Math.max(lastMs, due + ms), 0),
        };
      });
      expect(guarded.shed).toBe(0);
      expect(guarded.perMs / bare.perMs).toBeGreaterThan(0.95);
    });
  });
});

it('keeps a pool busy although some of its requests never end', () => {
  const service = new Service(1);
  const pool = service.pool(5, 20);
  const work = (done) => (service.random() < 0.01 ? service.after(60_000, done) : pool(done));
  service.offer(100, 0, 2, { work });
  service.offer(2500, 2, 15, { work });
  service.run();
  expect(inTime(service.between(8, 15)) / 7 / 250).toBeGreaterThan(0.85);
});

it('follows a pool whose queries become five times slower', () => {
  const service = new Service(1);
  service.offer(400, 0, 15, { work: service.pool(10, () => (service.now < 3000 ? 10 : 50)) });
  service.run();
  expect(inTime(service.between(7, 15)) / 8 / 200).toBeGreaterThan(0.9);
});
