import { latch, onRedis } from '../support/app.js';
import { cableTo } from '../support/cable.js';
import { describeWithRedis, startRedis, type TestRedis } from '../support/redis.js';
import { until } from '../support/until.js';
import { startPages } from './page-app.js';

describeWithRedis('an invalidated answer is not given as fresh', () => {
  let redis: TestRedis;
  beforeEach(async () => void (redis = await startRedis()));
  afterEach(() => redis.stop());

  async function startPair() {
    const cable = await cableTo(redis);
    const spillway = onRedis(redis.url);
    const near = await startPages('express', { spillway });
    const far = await startPages('fastify', { spillway: { ...spillway, redis: cable.url } });
    const write = (text: string) => void (near.origin.answer = far.origin.answer = () => text);
    write('old');
    await near.call('/pages/2');
    const change = () => (write('new'), near.cache.invalidate('/pages/1'));
    const farGives = async () => {
      const { text, rung } = await far.call('/pages/1');
      return `${text}, ${rung}`;
    };
    return { near, far, cable, change, farGives };
  }
  const is = (app: any, up: boolean) => until(() => app.runtime.redisUp.get('cache') === up);

  it('after Redis restarts from older data', async () => {
    const { far, cable, change, farGives } = await startPair();
    await far.statuses(2, '/pages/1');
    await until(async () => (await redis.client.keys('*cache1*:e:*')).length === 2);
    await redis.client.save();
    cable.cut();
    await is(far, false);
    await change();
    await redis.restart();
    cable.mend();
    await is(far, true);
    expect(await farGives()).toBe('new, live');
  });

  it('after Redis evicts the list of instances that hold copies', async () => {
    const { far, change, farGives } = await startPair();
    await far.statuses(2, '/pages/1');
    await redis.client.del(
      `spillway:${far.runtime.fleet.namespace}:{${far.runtime.fleet.namespace}:cache1}:readers`,
    );
    await change();
    expect(await farGives()).toBe('new, live');
  });

  it('to a request that joins an earlier load on an instance that is cut off', async () => {
    const { far, cable, change, farGives } = await startPair();
    const slow = latch<string>();
    far.origin.answer = () => slow.opened;
    const early = far.call('/pages/1');
    await until(() => far.origin.loads === 1);
    cable.cut();
    await is(far, false);
    await change();
    const later = farGives();
    await until(() => far.runtime.gate.inFlight === 2);
    slow.open('old');
    expect([(await early).rung, await later]).toEqual(['live', 'old, stale']);
  });
});
