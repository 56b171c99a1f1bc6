import { ADAPTERS, onRedis, type Reply } from '../support/app.js';
import { as } from '../support/auth.js';
import { describeWithRedis } from '../support/redis.js';
import { suiteRedis } from '../support/suite-redis.js';
import { queueKeys, startOrders, startSpent, WITH_AOF, type OrderSpec } from './order-app.js';

const bearer = (claims: string) => ({
  headers: { authorization: `Bearer e30.${Buffer.from(claims).toString('base64url')}.signature` },
});
const expiringIn = (seconds: number) => bearer(JSON.stringify({ exp: Date.now() / 1000 + seconds }));
const anyone = { canActivate: () => true };

function expectRefusal({ status, rung, json }: Reply, why: string) {
  expect([status, rung, json.detail]).toEqual([429, 'refused', expect.stringContaining(why)]);
}

describeWithRedis("the queue's bounds", () => {
  const redis = suiteRedis(WITH_AOF);

  describe.each(ADAPTERS)('on %s', (adapter) => {
    async function start(defer: object, spec: OrderSpec = {}) {
      const spillway = onRedis(redis.url, { defer });
      const app = await startSpent(adapter, { spillway, ...spec });
      const stored = async () => (await redis.client.keys(`${queueKeys(spillway)}:r*:j*`)).length;
      return { ...app, stored };
    }

    it.each([
      [{ maxDepth: 1 }, {}, 'the queue is full'],
      [{ maxBytes: 2000 }, {}, 'no room left'],
      [{ maxPerCaller: 1 }, {}, 'too many requests waiting'],
      [{}, { maxWait: '90min' }, 'could not run in time'],
    ] as const)('%j %j refuses with nothing stored, until there is room', async (bounds, defer, why) => {
      const app = await start(bounds, { defer });
      const accepted = await app.order('second');
      expectRefusal(await app.order('third'), why);
      expect([await app.depth(), await app.stored()]).toEqual([1, 2]);
      await app.call(accepted.headers.location!, { method: 'DELETE' });
      expect((await app.order('third')).status).toBe(202);
    });

    it("leave other callers their share when one's is full", async () => {
      const app = await start({ maxPerCaller: 1 });
      await app.order('second');
      expect((await app.order('third', as('bob'))).status).toBe(202);
    });

    it('refuse a body over maxBodyBytes, whether or not its length is declared', async () => {
      const app = await start({ maxBodyBytes: 100 });
      for (const headers of [{}, { 'transfer-encoding': 'chunked' }])
        expectRefusal(await app.order('x'.repeat(90), as('alice', headers)), 'over 100 bytes');
      expect(await app.stored()).toBe(0);
      expect((await app.order('x'.repeat(89))).status).toBe(202);
    });

    it('refuse what could not run before its JWT expires', async () => {
      const app = await start({}, { guard: anyone });
      for (const token of [expiringIn(3000), expiringIn(-1), bearer('{"exp":-1e999}')])
        expectRefusal(await app.order('second', token), 'could not run in time');
      for (const token of [expiringIn(4000), bearer('null'), bearer('not JSON')])
        expect((await app.order('second', token)).status).toBe(202);
    });

    it('refuse a cost that can never fit, behind a backlog too', async () => {
      const app = await start({}, { cost: (req) => Number(req.body.name) || 1 });
      await app.order('second');
      expectRefusal(await app.order('1000'), 'costs more');
      expect((await app.order('third')).status).toBe(202);
    });

    it('expire a request that is still waiting at maxWait, and never run it', async () => {
      const limits = { total: { algorithm: 'concurrency', rate: 1 } } as const;
      const app = await startOrders(adapter, {
        spillway: onRedis(redis.url),
        limits,
        defer: { maxWait: '200ms' },
      });
      let accepted!: Reply;
      app.handler.answer = async () => app.ended((accepted = await app.order('second')));
      expect((await app.order('first')).json).toEqual({
        state: 'expired',
        reason: 'It could not run in time.',
      });
      app.handler.answer = () => 'ok';
      await app.order('third');
      expect([(await app.status(accepted)).state, app.ran.includes('second')]).toEqual(['expired', false]);
    });
  });
});
