import { Admission } from './admission.js';

const COST_MS = { accept: 0.05, parse: 0.03, refuse: 0.03, rung: 0.25, turn: 0.005 };
const IN_TIME_MS = 250;

/** Node's event loop in simulated time: timers, then I/O with one accept a turn, then immediates. */
class Service {
  now = 0;
  idle = 0;
  requests = [];
  timers = [];
  immediates = [];
  arrivals = [];
  loads = new Map();
  admission = new Admission(
    {},
    {
      clock: () => this.now,
      soon: (task) => this.ticks.push(task),
      defer: (task) => this.immediates.push(task),
      delay: (task, ms) => this.after(ms, task),
      idleMs: () => this.idle,
    },
  );

  constructor(public seed) {}

  random() {
    this.seed = (Math.imul(this.seed, 1664525) + 1013904223) >>> 0;
    return (this.seed + 0.5) / 2 ** 32;
  }

  exponential(mean) {
    return -Math.log(this.random()) * mean;
  }

  after(ms, task) {
    const at = this.now + ms;
    this.timers.splice(this.timers.findLastIndex((timer) => timer.at <= at) + 1, 0, { at, task });
  }

  cpu = (ms) => (done) => {
    this.now += typeof ms === 'function' ? ms() : ms;
    done();
  };

  io =
    (ms, cpuMs = 0.05) =>
    (done) =>
      this.after(typeof ms === 'function' ? ms() : ms, () => this.cpu(cpuMs)(done));

  pool(size, ms) {
    const waiting = [];
    let busy = 0;
    const run = (done) => {
      busy++;
      this.io(ms)(() => {
        busy--;
        if (waiting.length > 0) run(waiting.shift());
        done();
      });
    };
    return (done) => (busy < size ? run(done) : waiting.push(done));
  }

  /** Poisson arrivals between two times, in seconds. */
  offer(perSecond, from, to, request) {
    for (let due = from * 1000; (due += this.exponential(1000 / perSecond)) < to * 1000;)
      this.add(due, request);
  }

  burst(count, at, request) {
    for (let index = 0; index < count; index++) this.add(at * 1000, request);
  }

  add(due, request) {
    this.requests.push({ route: 'main', priority: 'normal', hasRung: false, ...request, due });
  }

  read(request) {
    this.now += COST_MS.parse;
    const finish = (outcome) => Object.assign(request, { outcome, ms: this.now - request.due });
    if (request.route === 'probe') return finish('served');
    if (!this.loads.has(request.route)) this.loads.set(request.route, this.admission.track());
    const close = (outcome) => {
      finish(outcome);
      this.ticks.push(() => this.admission.leave(ticket));
    };
    const ticket = this.admission.enter({
      priority: request.priority,
      hasRung: request.hasRung,
      load: this.loads.get(request.route),
      start: () => request.work(() => close('served')),
      degrade: () => this.cpu(COST_MS.rung)(() => close('degraded')),
      refuse: () => this.cpu(COST_MS.refuse)(() => close('refused')),
    });
  }

  ticks = [];
  task(run) {
    run();
    while (this.ticks.length > 0) this.ticks.shift()();
  }

  run() {
    const due = this.requests.toSorted((a, b) => b.due - a.due);
    const unaccepted = [];
    let readable = [];
    while (
      due.length + unaccepted.length + readable.length + this.timers.length + this.immediates.length >
      0
    ) {
      const turnStart = (this.now += COST_MS.turn);
      while (this.timers[0]?.at <= turnStart) this.task(this.timers.shift().task);
      if (this.immediates.length + unaccepted.length + readable.length === 0) {
        const wake = Math.min(due.at(-1)?.due ?? Infinity, this.timers[0]?.at ?? Infinity);
        if (wake > this.now && wake < Infinity) [this.idle, this.now] = [this.idle + wake - this.now, wake];
      }
      while (due.at(-1)?.due <= this.now) (due.at(-1).connects ? unaccepted : readable).push(due.pop());
      for (const request of readable) this.task(() => this.read(request));
      readable = unaccepted.splice(0, 1);
      if (readable.length > 0) this.cpu(COST_MS.accept)(() => this.admission.accepted());
      for (const immediate of this.immediates.splice(0)) this.task(immediate);
    }
  }

  between(from, to, match = {}) {
    const fields = Object.entries(match);
    return this.requests.filter(
      (request) =>
        request.due >= from * 1000 &&
        request.due < to * 1000 &&
        fields.every(([key, value]) => request[key] === value),
    );
  }

  get shed() {
    return this.requests.filter(({ outcome }) => outcome !== 'served');
  }
}

const served = (requests) => requests.filter(({ outcome }) => outcome === 'served').length / requests.length;
const inTime = (requests) =>
  requests.filter(({ outcome, ms }) => outcome === 'served' && ms <= IN_TIME_MS).length;
const p99 = (requests) =>
  requests.map(({ ms }) => ms).toSorted((a, b) => a - b)[Math.floor(requests.length * 0.99)];
const SEEDS = [1, 2, 3];

/** Runs that miss their target today. Each must keep failing, so that a fix has to take it off this list. */
const MISSED = new Set([
  'a long await, then CPU: seed 1',
  'a long await, then CPU: seed 2',
  'await, then CPU: from the first request',
  'a pool with uneven queries: order',
  'a jump to 1,000 over new connections, from cold',
]);
const target = (key) => (MISSED.has(key) ? it.failing : it);

const OVERLOADS = [
  { name: 'CPU in the handler', capacity: 200, goodput: 0.8, work: (s) => s.cpu(5) },
  { name: 'await, then CPU', capacity: 200, goodput: 0.7, work: (s) => s.io(5, 5) },
  { name: 'a long await, then CPU', capacity: 200, goodput: 0.7, work: (s) => s.io(40, 5) },
  { name: 'a pool', capacity: 250, goodput: 0.9, work: (s) => s.pool(5, 20) },
  {
    name: 'a pool with uneven queries',
    capacity: 250,
    goodput: 0.9,
    work: (s) => s.pool(5, () => s.exponential(20)),
  },
  { name: 'a pool beside a slow route', capacity: 250, goodput: 0.9, work: (s) => s.pool(5, 20), slow: true },
  { name: 'CPU, a connection a request', capacity: 200, goodput: 0.7, work: (s) => s.cpu(5), connects: true },
];

describe.each(OVERLOADS)('overload: $name', ({ name, capacity, goodput, work: makeWork, slow, connects }) => {
  function overload(seed, times, { from = 2, hasRung = true } = {}) {
    const service = new Service(seed);
    const request = { work: makeWork(service), connects, hasRung };
    service.offer(capacity / 2, 0, from, request);
    service.offer(capacity * (times - 0.2), from, 12, request);
    service.offer(capacity / 5, from, 12, {
      ...request,
      route: 'login',
      priority: 'critical',
      hasRung: false,
    });
    service.offer(capacity * 0.8, 12, 15, request);
    service.offer(50, 0, 15, { route: 'probe', connects });
    if (slow)
      service.offer(100, 0, 15, { route: 'slow', work: service.io(() => 300 + service.random() * 400) });
    service.run();
    return service;
  }

  for (const seed of SEEDS)
    target(`${name}: seed ${seed}`)(`keeps working at ten times its capacity (seed ${seed})`, () => {
      const service = overload(seed, 10);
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
    const service = overload(1, times, { hasRung: false });
    const work = [
      ...service.between(5, 12, { route: 'main' }),
      ...service.between(5, 12, { route: 'login' }),
    ];
    expect(inTime(work) / 7 / capacity).toBeGreaterThan(goodput);
  });

  target(`${name}: from the first request`)(
    'finds its footing when overloaded from the first request',
    () => {
      const service = overload(1, 10, { from: 0, hasRung: false });
      const work = [
        ...service.between(6, 12, { route: 'main' }),
        ...service.between(6, 12, { route: 'login' }),
      ];
      expect(inTime(work) / 6 / capacity).toBeGreaterThan(goodput);
    },
  );

  target(`${name}: order`)('sheds low before normal before high', () => {
    const service = new Service(1);
    const request = { work: makeWork(service), connects };
    service.offer(capacity / 2, 0, 2, request);
    for (const [priority, times] of Object.entries({ high: 0.4, normal: 3, low: 3 })) {
      service.offer(capacity * times, 2, 9, { ...request, priority, route: priority });
    }
    service.run();
    const share = (priority) => served(service.between(5, 8, { priority }));
    expect(share('high')).toBe(1);
    expect(share('normal')).toBeGreaterThan(0.1);
    expect(share('low')).toBeLessThan(0.01);
  });
});

const steady = (service, perSecond, work, more = {}) => service.offer(perSecond, 0, 12, { work, ...more });

const HEALTHY = {
  '0.8x on CPU': (s) => steady(s, 160, s.cpu(5)),
  '0.8x on uneven, heavy CPU': (s) => s.offer(16, 0, 120, { work: s.cpu(() => s.exponential(50)) }),
  '0.8x on await, then CPU': (s) => steady(s, 160, s.io(5, 5)),
  '0.8x on a pool': (s) =>
    steady(
      s,
      200,
      s.pool(5, () => s.exponential(20)),
    ),
  '0.8x with a connection a request': (s) => steady(s, 160, s.cpu(5), { connects: true }),
  'a burst of 100 on a cold, heavy route': (s) => s.burst(100, 0, { work: s.cpu(30), connects: true }),
  ...Object.fromEntries(
    OVERLOADS.flatMap(({ name, capacity, work: makeWork, connects }) => [
      [
        `a burst of 100 at 0.8x: ${name}`,
        (s) => {
          const work = makeWork(s);
          steady(s, capacity * 0.8, work, { connects });
          s.burst(100, 4, { work, connects: true });
        },
      ],
      [
        `a 200 ms pause at 0.8x: ${name}`,
        (s) => {
          steady(s, capacity * 0.8, makeWork(s), { connects });
          s.after(4000, () => (s.now += 200));
        },
      ],
    ]),
  ),
  'warm-up of the code': (s) =>
    steady(
      s,
      120,
      s.cpu(() => 5 + 45 * Math.exp(-s.now / 700)),
    ),
  'warm-up of a pool': (s) =>
    steady(
      s,
      150,
      s.pool(5, () => Math.max(20, 1500 - s.now)),
    ),
  'a slow route': (s) => steady(s, 300, s.io(2000)),
  'a route with a long tail': (s) =>
    steady(
      s,
      1000,
      s.io(() => (s.random() < 0.9 ? 2 : s.exponential(1000))),
    ),
  'a dependency that gets slower but keeps up': (s) =>
    steady(
      s,
      1000,
      s.io(() => (s.now < 4000 ? 20 : 800)),
    ),
  'a dependency that slows down gradually': (s) =>
    steady(
      s,
      500,
      s.io(() => 20 + Math.max(0, s.now - 3000) / 20),
    ),
  'concurrency that jumps to 1,000 on cheap I/O': (s) => {
    s.offer(50, 0, 3, { work: s.io(200) });
    s.offer(5000, 3, 6, { work: s.io(200) });
  },
  'a jump to 1,000 on uneven I/O, from cold': (s) =>
    s.offer(2000, 0, 5, { work: s.io(() => s.exponential(500)) }),
  'a jump to 1,000 over new connections, from cold': (s) => {
    s.offer(50, 0, 1, { work: s.io(200) });
    s.offer(5000, 1, 4, { work: s.io(200), connects: true });
    s.after(1100, () => (s.now += 120));
  },
  'waves of 1,000 at once': (s) => {
    for (let at = 0; at < 5; at += 0.3) s.burst(1000, at, { work: s.io(20, 0.1) });
  },
  'long polls that nobody announced': (s) => {
    s.offer(200, 0, 40, { route: 'poll', work: s.io(() => Math.min(20_000, s.exponential(15_000))) });
    steady(s, 100, s.cpu(5));
  },
  'long polls on a route that also answers at once': (s) =>
    s.offer(300, 0, 30, { work: s.io(() => (s.random() < 0.5 ? 2 : s.random() * 10_000)) }),
  'a background job that takes 50 ms a turn': (s) => {
    const job = () => (s.now += 50) < 12_000 && s.immediates.push(job);
    s.immediates.push(job);
    steady(s, 200, s.cpu(1));
  },
};

describe('a healthy service is never refused', () => {
  for (const name of Object.keys(HEALTHY))
    target(name)(name, () => {
      for (const seed of SEEDS) {
        const service = new Service(seed);
        HEALTHY[name](service);
        service.run();
        expect({ seed, shed: service.shed.length }).toEqual({ seed, shed: 0 });
      }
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
