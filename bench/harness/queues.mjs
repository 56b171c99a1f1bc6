import { ask, EVERYTHING_ON, startApp } from './apps.mjs';
import { startRedis } from './redis.mjs';
import { check } from './row.mjs';

export const DEFER_SECRET = 'a-secret-for-benchmarks';

/** From enough callers that none reaches its share of the queue. */
export const ORDER = { path: '/orders', bodyBytes: 100, callers: 10_000 };

/** By default, slow enough that every request but the first waits, and with a `maxWait` that lets them all. */
export const deferredRoute = (total = '1/min') => ({
  path: 'orders',
  post: true,
  limits: { total },
  defer: { maxWait: '365d' },
  work: { logged: true },
});

/** An instance that defers every request and drains none, on a Redis of its own with `appendfsync always`. */
export async function startIntake({ adapter, maxDepth, routes = [] } = {}) {
  const app = await startApp({
    adapter,
    protection: 'spillway',
    options: { ...EVERYTHING_ON, defer: { secret: DEFER_SECRET, role: 'serve', maxDepth } },
    routes: [deferredRoute(), ...routes],
    redis: await startRedis({ durable: true }),
  });
  const order = () => ask(app, ORDER.path, { method: 'POST' });
  const [first, second] = [await order(), await order()];
  check(
    first.status === 201 && second.status === 202,
    `the first two orders got ${first.status} and ${second.status}: ${second.text}`,
  );
  return { ...app, statusPath: second.headers.get('location') };
}
