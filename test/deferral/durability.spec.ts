import { ADAPTERS, onRedis } from '../support/app.js';
import { as } from '../support/auth.js';
import { cableTo } from '../support/cable.js';
import { describeWithRedis, startRedis, type RedisServerOptions, type TestRedis } from '../support/redis.js';
import { until } from '../support/until.js';
import { deploy, keyed, queueKeys, startOrders, startSpent, WITH_AOF, type OrderApp } from './order-app.js';

const queueIs = (app: OrderApp, up: boolean) => until(() => app.runtime.redisUp.get('queue') === up);

describeWithRedis('the promise of a 202', () => {
  const servers: TestRedis[] = [];
  const server = async (options?: RedisServerOptions) => servers[servers.push(await startRedis(options)) - 1];
  afterAll(() => Promise.all(servers.map((one) => one.stop())));

  it.each([
    [[], 'neither appendonly nor a replica'],
    [[...WITH_AOF.args, '--maxmemory-policy', 'allkeys-lru'], 'allkeys-lru'],
  ])('is not made on a Redis with %j, unless that is accepted', async (args, why) => {
    const redis = await server({ args });
    const strict = await startSpent('express', { spillway: onRedis(redis.url) });
    expect((await strict.order('second')).json).toMatchObject({
      status: 429,
      detail: expect.stringContaining(why),
    });
    expect(strict.logs.join()).toContain('acceptVolatileRedis');
    const lax = await startSpent('fastify', {
      spillway: onRedis(redis.url, { defer: { acceptVolatileRedis: true } }),
    });
    expect((await lax.order('second')).status).toBe(202);
  });

  it('is not made without Redis, and needs a secret with it', async () => {
    expect((await (await startSpent('express', {})).order('second')).json.detail).toContain('no Redis');
    const spillway = onRedis((await server()).url, { defer: { secret: '' } });
    await expect(startOrders('express', { spillway })).rejects.toThrow('defer.secret');
  });

  describe.each(ADAPTERS)('on %s', (adapter) => {
    it('is not made when Redis freezes during the enqueue, and that request never runs', async () => {
      const [limits, queue] = [await server(), await server(WITH_AOF)];
      const spillway = onRedis(limits.url, { defer: { redis: queue.url, deadline: '250ms' } });
      const old = await startSpent(adapter, { spillway });
      // Redis learns the scripts here, so that the frozen calls take effect at the thaw.
      await until(async () => (await old.order('before', keyed('before'))).status === 202);
      // The look at the backlog would meet the freeze first, and then there would be no enqueue.
      jest.spyOn(old.runtime.deferral!, 'backlogFor').mockReturnValue(undefined);
      queue.freeze();
      expect(await old.order('refused')).toMatchObject({ status: 429, rung: 'refused' });
      queue.thaw();
      await queueIs(old, true);
      expect(await queue.client.hget(`${queueKeys(spillway)}:meta`, 'seq')).toBe('2');
      const after = await old.order('after');
      const app = await deploy(old, adapter, { spillway });
      await app.ended(after);
      await until(async () => (await app.depth()) === 0);
      expect(app.ran).toEqual(['before', 'after']);
    });

    it('is kept when Redis goes just before the request is armed, and the instance goes too', async () => {
      const redis = await server(WITH_AOF);
      const cable = await cableTo(redis);
      const spillway = onRedis(cable.url);
      const old = await startSpent(adapter, { spillway });
      cable.cutAt('"step":"arm"');
      const accepted = await old.order('second');
      expect([accepted.status, (await old.call(accepted.headers.location!)).status]).toEqual([202, 503]);
      const app = await deploy(old, adapter, { spillway: { ...spillway, redis: redis.url } });
      expect([(await app.ended(accepted)).state, app.ran]).toEqual(['done', ['second']]);
    });
  });

  it('does not make a request within its limit wait for a frozen queue', async () => {
    const [limits, queue] = [await server(), await server(WITH_AOF)];
    const spillway = onRedis(limits.url, { limiter: { deadline: '200ms' }, defer: { redis: queue.url } });
    const app = await startSpent('express', { spillway, limits: { user: '1/h' } });
    expect((await app.order('second')).status).toBe(202);
    queue.freeze();
    const { status } = await app.order('first', as('bob'));
    // Had it waited for the queue's own deadline, the queue would count as away by now.
    expect([status, app.runtime.redisUp.get('queue')]).toEqual([201, true]);
    queue.thaw();
  });

  it('outlives a crash of Redis', async () => {
    const redis = await server({ durable: true });
    const spillway = onRedis(redis.url);
    const old = await startSpent('express', { spillway });
    const accepted = await old.order('second');
    await redis.restart();
    const app = await deploy(old, 'express', { spillway });
    expect([(await app.ended(accepted)).state, app.ran]).toEqual(['done', ['second']]);
  });

  it('is refused before the queue fills a small Redis, which could then not drain', async () => {
    const redis = await server({ args: [...WITH_AOF.args, '--maxmemory', '6mb'] });
    const spillway = onRedis(redis.url);
    const old = await startSpent('express', { spillway, defer: { maxWait: '7d' } });
    let refused;
    while ((refused = await old.order('x'.repeat(90_000))).status === 202);
    expect(refused.json.detail).toContain('no room left');
    const depth = await old.depth();
    const app = await deploy(old, 'express', { spillway });
    await until(() => app.ran.length === depth);
    expect(depth).toBeGreaterThan(5);
  });
});
