import { buildShop } from '../scripts/set-up.mjs';
import { startShopFleet } from '../scripts/shop-fleet.mjs';
import { describeWithRedis } from './support/redis.js';
import { until } from './support/until.js';

const POLICY = {
  limits: { ip: 'off' },
  routes: {
    'GET /products/:id': { limits: { ip: '5/min' } },
    'POST /orders': { limits: { user: '2/2s' } },
  },
};

const times = <T>(count: number, make: (index: number) => Promise<T>) =>
  Promise.all(Array.from({ length: count }, (_, index) => make(index)));

describeWithRedis('two shops, one on each adapter', () => {
  let fleet: Awaited<ReturnType<typeof startShopFleet>>;
  const readiness: unknown[] = [];
  let prober: NodeJS.Timeout;

  const probe = () =>
    times(2, async (index) => {
      const answer = await fleet
        .call('/health/ready', { shop: fleet.shops[index] })
        .catch((error) => ({ status: error }));
      readiness.push(answer.status);
    });

  beforeAll(async () => {
    await buildShop();
    fleet = await startShopFleet({
      instances: [{ ADAPTER: 'express' }, { ADAPTER: 'fastify' }],
      policy: POLICY,
    });
    prober = setInterval(() => void probe(), 100);
  }, 120_000);

  afterEach(async () => {
    await probe();
    expect(new Set(readiness.splice(0))).toEqual(new Set([200]));
  });

  afterAll(async () => {
    clearInterval(prober);
    await fleet?.stop();
  });

  it('admits exactly the number of a limit', async () => {
    // Each query is new, so the cache has no answer for the rest.
    const answers = await times(60, (index) =>
      fleet.call(`/products/1?visit=${index}`, { from: '203.0.113.1' }),
    );
    expect(answers.filter(({ status }) => status === 200)).toHaveLength(5);
    expect(answers.filter(({ status }) => status === 429)).toHaveLength(55);
  });

  it('serves a throttled product from the cache, on the shop that never loaded it', async () => {
    const [first, second] = fleet.shops;
    const from = '203.0.113.2';
    const live = await times(5, () => fleet.call('/products/2', { from, shop: first }));
    expect(live.map(({ rung }) => rung)).toEqual(Array(5).fill('live'));
    // The first shop answers before its write to Redis lands.
    const throttled = await until(async () => {
      const answer = await fleet.call('/products/2', { from, shop: second });
      return answer.status === 200 && answer;
    });
    expect(throttled.rung).toMatch(/^(cached|stale)$/);
    expect(throttled.body).toEqual({ ...live[0].body, id: 2 });
  });

  it('defers throttled orders, and stores each once', async () => {
    const token = await fleet.login('alice');
    const order = (index: number) => ({ productId: 3, quantity: 2, reference: `order-${index}` });
    const answers = await times(4, (index) =>
      fleet.call('/orders', { method: 'POST', token, body: order(index) }),
    );
    expect(answers.map(({ status }) => status).toSorted()).toEqual([201, 201, 202, 202]);

    for (const [index, { status, headers }] of answers.entries()) {
      if (status !== 202) continue;
      const response = await until(async () => (await fleet.call(headers.location)).body.response, {
        intervalMs: 100,
      });
      expect(response).toMatchObject({ status: 201, body: order(index) });
    }
    expect(Object.fromEntries(fleet.orderCounts())).toEqual({
      'order-0': 1,
      'order-1': 1,
      'order-2': 1,
      'order-3': 1,
    });
    expect((await fleet.call('/orders', { token })).body).toHaveLength(4);
  });

  it('turns away a wrong password, a missing token and a bad order', async () => {
    const post = async (path: string, body: object, token?: string) =>
      (await fleet.call(path, { method: 'POST', body, token })).status;
    const token = await fleet.login('bob');
    expect(await post('/login', { username: 'bob', password: 'wrong' })).toBe(401);
    expect(await post('/login', { username: 'nobody', password: 'wrong' })).toBe(401);
    expect(await post('/orders', { productId: 1 })).toBe(401);
    expect(await post('/orders', { productId: 1, quantity: 0 }, token)).toBe(400);
    expect(await post('/orders', { productId: 1001 }, token)).toBe(404);
  });

  it('goes lite under CPU load, and comes back', async () => {
    const bestsellers = (await fleet.call('/bestsellers')).body;
    const recommend = (shop) => fleet.call('/recommendations?productId=500', { shop });
    // Overload alone can make an answer lite, so the feature's own state is read too.
    const isDegraded = async (shop) => {
      const { body } = await fleet.call('/metrics', { shop, token: shop.secret('SPILLWAY_ADMIN_TOKEN') });
      return /feature_degraded\{feature="recommendations"\} (\d)/.exec(body)![1] === '1';
    };

    await times(2, async (index) => {
      const shop = fleet.shops[index];
      const load = () => times(16, () => recommend(shop));
      await until(() => load().then(() => isDegraded(shop)), { timeoutMs: 20_000, intervalMs: 0 });
      expect(await recommend(shop)).toMatchObject({ status: 200, rung: 'lite', body: bestsellers });
    });

    // The return is gradual, so the first full answers come well before the last lite one.
    await times(2, async (index) => {
      const live = () => recommend(fleet.shops[index]).then(({ rung, body }) => rung === 'live' && body);
      const products = await until(live, { timeoutMs: 90_000, intervalMs: 100 });
      expect(products).toHaveLength(5);
      expect(products).not.toEqual(bestsellers);
    });
  }, 120_000);
});
