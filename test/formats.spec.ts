import { Get } from '@nestjs/common';
import { CacheFallback, FeatureFlags, Limiter, SpillwayCache } from 'nestjs-spillway';
import { keyed, ROOMY, startOrders, WITH_AOF } from './deferral/order-app.js';
// Written by version 1 of each format, with its times moved a century ahead so that nothing in it expires.
import stored from './fixtures/formats-v1.json';
import { ADAPTERS, onRedis } from './support/app.js';
import { describeWithRedis } from './support/redis.js';
import { route } from './support/route.js';
import { suiteRedis } from './support/suite-redis.js';

const failing = () => Promise.reject(new Error('The stored copy should have answered'));

describeWithRedis('what version 1 stored', () => {
  const redis = suiteRedis(WITH_AOF);
  const spillway = () => onRedis(redis.url, { namespace: 'sample', features: { extras: {} } });

  beforeEach(async () => {
    await redis.client.flushall();
    for (const [command, ...args] of stored.commands) {
      const values = args.map((arg: any) => (arg.base64 ? Buffer.from(arg.base64, 'base64') : arg));
      await redis.client.call(command as string, ...values);
    }
  });

  it.each([
    ['sliding-window', 5],
    ['sliding-log', 5],
    ['fixed-window', 5],
    ['token-bucket', 5],
    ['adaptive', 0],
    ['concurrency', 5],
  ] as const)('opens: the state of %s', async (algorithm, remaining) => {
    const limiter = (await startOrders('express', { spillway: spillway() })).nest.get(Limiter);
    const rule = { rate: '10/1d', algorithm };
    expect((await limiter.consume('alice', rule, { cost: 0 })).remaining).toBe(remaining);
    expect((await limiter.consume('nobody', rule, { cost: 0 })).remaining).toBeGreaterThan(remaining);
  });

  it('opens: a lockout, a feature override and a value', async () => {
    const { nest } = await startOrders('express', { spillway: spillway() });
    expect((await nest.get(Limiter).consume('bob', { rate: '1/1d', lockout: '30d' })).reason).toBe('lockout');
    expect(nest.get(FeatureFlags).isDegraded('extras')).toBe(true);
    expect(await nest.get(SpillwayCache).get('prices', failing, { ttl: '1d' })).toEqual({
      tea: 350,
      until: 10n,
    });
  });

  describe.each(ADAPTERS)('on %s', (adapter) => {
    it('opens: a cached answer', async () => {
      const page = route([Get('page'), CacheFallback({ scope: 'public', ttl: '1d' })], failing);
      const app = await startOrders(adapter, {
        spillway: spillway(),
        imports: [{ module: class {}, controllers: [page] }],
      });
      expect(await app.call('/page')).toMatchObject({ status: 200, text: '{"title":"Käse"}' });
    });

    it('opens: a job, which runs once, a result and an idempotency key', async () => {
      const app = await startOrders(adapter, { spillway: spillway(), limits: ROOMY });
      const ended = (location: string) => app.ended({ headers: { location } } as any);
      expect((await ended(stored.done)).response).toMatchObject({ status: 201, body: { placed: 'done' } });
      expect((await ended(stored.queued)).response).toMatchObject({
        status: 201,
        body: { placed: 'queued' },
      });
      const repeat = await app.order('queued', keyed('a key'));
      expect([repeat.headers['idempotent-replayed'], app.ran]).toEqual(['true', ['queued']]);
    });
  });
});
