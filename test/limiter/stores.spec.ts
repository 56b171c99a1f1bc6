import { createLimiter } from 'nestjs-spillway/core';
import { describeWithRedis, startCluster, startRedis, type TestRedis } from '../support/redis.js';
import { limiterContract } from './contract.js';

describe('the limiter in process', () => limiterContract(() => undefined));

describeWithRedis('the limiter on one Redis', () => {
  let redis: TestRedis;
  beforeAll(async () => (redis = await startRedis()));
  afterAll(() => redis.stop());

  limiterContract(() => redis.url);

  it('leaves no key without a TTL', async () => {
    const keys = await redis.client.keys('*');
    expect(keys.length).toBeGreaterThan(20);
    expect(await Promise.all(keys.map((key) => redis.client.pttl(key)))).not.toContain(-1);
  });

  it('sends one turn as one script call, and repeats a refusal without Redis', async () => {
    const limiter = createLimiter({ redis: redis.url, namespace: 'calls', deadline: '5s' });
    const batches = async () =>
      Number(/cmdstat_mget:calls=(\d+)/.exec(await redis.client.info('commandstats'))![1]);
    await limiter.consume('warm', '1/min');
    const before = await batches();
    await Promise.all(Array.from({ length: 500 }, (_, n) => limiter.consume(`k${n % 50}`, '5/min')));
    const refusal = limiter.consume('k1', '5/min');
    expect([(await refusal).reason, (await batches()) - before]).toEqual(['limit', 1]);
    await limiter.close();
  });

  it('keeps namespaces apart', async () => {
    const limiters = ['a', 'b'].map((namespace) =>
      createLimiter({ redis: redis.url, namespace, deadline: '5s' }),
    );
    for (const limiter of limiters) expect((await limiter.consume('k', '1/min')).allowed).toBe(true);
    await Promise.all(limiters.map((limiter) => limiter.close()));
  });
});

describeWithRedis('the limiter on a Cluster', () => {
  let cluster: Awaited<ReturnType<typeof startCluster>>;
  beforeAll(async () => (cluster = await startCluster()));
  afterAll(() => cluster.stop());

  limiterContract(() => cluster.target);

  it('spreads its keys over the masters', async () => {
    await Promise.all(cluster.servers.map(({ client }) => client.flushall()));
    const limiter = createLimiter({ redis: cluster.target, namespace: 'spread', deadline: '5s' });
    await Promise.all(Array.from({ length: 3000 }, (_, n) => limiter.consume(`user${n}`, '1/min')));
    for (const { client } of cluster.servers) expect(await client.dbsize()).toBeGreaterThan(750);
    await limiter.close();
  });
});
