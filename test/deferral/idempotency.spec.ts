import { ADAPTERS, latch, onRedis, times } from '../support/app.js';
import { cableTo } from '../support/cable.js';
import { describeWithRedis } from '../support/redis.js';
import { suiteRedis } from '../support/suite-redis.js';
import { until } from '../support/until.js';
import { deploy, keyed, ROOMY, startOrders, startSpent, WITH_AOF, type OrderSpec } from './order-app.js';

const REPLAYED = { headers: { 'idempotent-replayed': 'true' } };

describeWithRedis('an Idempotency-Key', () => {
  const redis = suiteRedis(WITH_AOF);

  describe.each(ADAPTERS)('on %s', (adapter) => {
    const start = (spec: OrderSpec = {}) => startOrders(adapter, { spillway: onRedis(redis.url), ...spec });

    it('runs once: first directly, then over the limit', async () => {
      const app = await start();
      const first = await app.order('a', keyed('k'));
      expect(await app.order('a', keyed('"k"'))).toMatchObject({
        status: 201,
        text: first.text,
        ...REPLAYED,
      });
      expect([app.ran, await app.depth()]).toEqual([['a'], 0]);
    });

    it('runs once: first deferred, with the same 202 meanwhile, then directly', async () => {
      const spillway = onRedis(redis.url);
      const old = await startSpent(adapter, { spillway });
      const replies = await Promise.all(times(5, 0).map(() => old.order('a', keyed('k'))));
      expect(replies.map(({ status }) => status)).toEqual(times(5, 202));
      expect(new Set(replies.map(({ headers }) => headers.location)).size).toBe(1);
      const app = await deploy(old, adapter, { spillway });
      await app.ended(replies[0]);
      expect(await app.order('a', keyed('k'))).toMatchObject({
        status: 201,
        json: { placed: 'a' },
        ...REPLAYED,
      });
      expect(app.ran).toEqual(['a']);
    });

    it('runs once when it reaches two instances together', async () => {
      const spec = { spillway: onRedis(redis.url), limits: ROOMY };
      const apps = [await start(spec), await start(spec)];
      const replies = await Promise.all([...apps, ...apps].map((app) => app.order('a', keyed('k'))));
      expect(replies.map(({ json }) => json)).toEqual(times(4, { placed: 'a' }));
      expect(apps.flatMap(({ ran }) => ran)).toEqual(['a']);
    });

    it("is each caller's own, fits one body, and has a bound", async () => {
      const app = await start({ limits: ROOMY });
      await app.order('a', keyed('k'));
      expect(await app.order('b', keyed('k'))).toMatchObject({ status: 422, rung: 'refused' });
      expect(await app.order('b', keyed('k'.repeat(256)))).toMatchObject({ status: 400, rung: 'refused' });
      await app.order('a', keyed('k', 'bob'));
      expect(app.ran).toEqual(['a', 'a']);
    });

    it('keeps apart the credentials of callers who have no user id', async () => {
      const app = await start({ limits: ROOMY, guard: { canActivate: () => true } });
      app.handler.answer = (req) => req.headers.authorization;
      await app.order('a', keyed('k', 'alice'));
      expect((await app.order('a', keyed('k', 'bob'))).text).toBe('User bob');
    });

    it('keeps the answer for a client that left before it', async () => {
      const app = await start({ limits: ROOMY });
      const slow = latch<string>();
      app.handler.answer = () => slow.opened;
      const leaving = new AbortController();
      const left = app.order('a', { ...keyed('k'), signal: leaving.signal }).catch(() => {});
      await until(() => app.ran.length === 1);
      leaving.abort();
      await left;
      await until(() => app.runtime.gate.inFlight === 0);
      slow.open('placed');
      expect(await app.order('a', keyed('k'))).toMatchObject({ status: 201, text: 'placed', ...REPLAYED });
      expect(app.ran).toEqual(['a']);
    });

    it('is free again once its request has been cancelled', async () => {
      const app = await startSpent(adapter, { spillway: onRedis(redis.url) });
      const { location } = (await app.order('a', keyed('k'))).headers;
      await app.call(location!, { method: 'DELETE' });
      const again = await app.order('a', keyed('k'));
      expect([again.json.state, again.headers.location === location]).toEqual(['queued', false]);
    });

    it('gets 503 while Redis is away, and runs once it is back', async () => {
      const cable = await cableTo(redis);
      const app = await start({ spillway: onRedis(cable.url), limits: ROOMY });
      cable.cut();
      expect(await app.order('a', keyed('k'))).toMatchObject({ status: 503, rung: 'refused' });
      expect((await app.order('without a key')).status).toBe(201);
      cable.mend();
      await until(async () => (await app.order('a', keyed('k'))).status === 201);
      expect(app.ran).toEqual(['without a key', 'a']);
    });
  });
});
