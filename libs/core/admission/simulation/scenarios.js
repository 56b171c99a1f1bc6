import { Service } from './service.js';

export const OVERLOADS = [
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

/** Half of capacity, then `times` capacity until second 12, with a fifth of capacity critical, then 0.8. */
export function overload({ capacity, work, slow, connects }, seed, times, { from = 2, hasRung = true } = {}) {
  const service = new Service(seed);
  const request = { work: work(service), connects, hasRung };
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

export function threePriorities({ capacity, work, connects }, seed) {
  const service = new Service(seed);
  const request = { work: work(service), connects };
  service.offer(capacity / 2, 0, 2, request);
  for (const [priority, times] of Object.entries({ high: 0.4, normal: 3, low: 3 })) {
    service.offer(capacity * times, 2, 9, { ...request, priority, route: priority });
  }
  service.run();
  return service;
}

/** Ten times capacity from second `from`, over four routes that share the work. Two of them get little traffic. */
export function fourRoutes({ capacity, work, connects }, seed, from) {
  const service = new Service(seed);
  const request = { work: work(service), connects };
  for (const [priority, times] of Object.entries({ critical: 0.2, high: 0.4, normal: 4.7, low: 4.7 })) {
    service.offer((capacity * times) / 20, 0, from, { ...request, priority, route: priority });
    service.offer(capacity * times, from, from + 5, { ...request, priority, route: priority });
  }
  service.run();
  return service;
}

const steady = (service, perSecond, work, more = {}) => service.offer(perSecond, 0, 12, { work, ...more });

export const HEALTHY = {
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
          s.pause(200, 4);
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
    s.pause(120, 1.1);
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
    s.background(50, 12);
    steady(s, 200, s.cpu(1));
  },
  ...Object.fromEntries(
    Object.entries({ CPU: (s) => s.cpu(0.3), 'await, then CPU': (s) => s.io(1, 0.1) }).flatMap(
      ([name, work]) => [
        ...[400, 1000].map((perSecond) => [
          `${perSecond} cheap requests a second beside that job: ${name}`,
          (s) => {
            s.background(50, 6);
            s.offer(perSecond, 0, 6, { work: work(s) });
          },
        ]),
        [`2,000 at once on a cold, cheap route: ${name}`, (s) => s.burst(2000, 0, { work: work(s) })],
        [
          `2,000 new connections at once on a cold, cheap route: ${name}`,
          (s) => s.burst(2000, 0, { work: work(s), connects: true }),
        ],
      ],
    ),
  ),
};
