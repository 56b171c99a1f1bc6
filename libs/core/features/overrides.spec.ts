import { describeWithRedis, startRedis } from '../../../test/support/redis.js';
import { until } from '../../../test/support/until.js';
import { SpillwayEvents } from '../events/spillway-events.js';
import { Fleet } from '../redis/fleet.js';
import { FeatureFlags } from './feature-flags.js';

const KEY = 'spillway:shop:feature:tips';

describeWithRedis('overrides across the fleet', () => {
  let redis;
  const running = [];
  beforeAll(async () => (redis = await startRedis()));
  afterAll(() => redis.stop());
  afterEach(async () => {
    await Promise.all(running.splice(0).map((stop) => stop()));
    await redis.client.flushall();
  });

  async function instance(namespace = 'shop') {
    const events = new SpillwayEvents();
    const notices = [];
    events.on('notice', ({ message }) => notices.push(message));
    const fleet = new Fleet(redis.url, namespace, events);
    const flags = new FeatureFlags({ tips: {} }, events, fleet);
    running.push(() => (flags.stop(), fleet.close()));
    await flags.start();
    return Object.assign(flags, { notices });
  }

  it('reach the other instances and later ones, but not another namespace', async () => {
    const [one, two] = await Promise.all([instance(), instance()]);
    const written = one.degrade('tips');
    expect(one.isDegraded('tips')).toBe(true);
    await written;
    expect(await redis.client.get(KEY)).toBe('{"v":1,"degraded":true}');
    await until(() => two.isDegraded('tips'));
    expect((await instance()).isDegraded('tips')).toBe(true);
    expect((await instance('blog')).isDegraded('tips')).toBe(false);
    await two.auto('tips');
    await until(() => !one.isDegraded('tips'));
    expect(await redis.client.exists(KEY)).toBe(0);
  });

  it('expire everywhere', async () => {
    const [one, two] = await Promise.all([instance(), instance()]);
    await one.degrade('tips', { for: '1h' });
    await until(() => two.isDegraded('tips'));
    expect(two.list()[0].override.expiresAtMs - Date.now()).toBeGreaterThan(3_500_000);
    await one.degrade('tips', { for: '50ms' });
    await until(
      async () => !one.isDegraded('tips') && !two.isDegraded('tips') && !(await redis.client.exists(KEY)),
    );
  });

  it('are written when Redis takes writes again', async () => {
    const [one, two] = await Promise.all([instance(), instance()]);
    await redis.client.config('SET', 'min-replicas-to-write', 1);
    void one.restore('tips');
    await expect(one.degrade('tips')).rejects.toThrow('Redis is unavailable');
    expect([one.isDegraded('tips'), two.isDegraded('tips')]).toEqual([true, false]);
    expect(one.notices).toContainEqual(expect.stringContaining('this instance alone'));
    await redis.client.config('SET', 'min-replicas-to-write', 0);
    await until(() => two.isDegraded('tips'));
  });

  it('are read again after messages may have been missed', async () => {
    const one = await instance();
    await until(async () => (await redis.client.pubsub('NUMSUB', 'spillway:shop:fleet'))[1] === 1);
    await redis.client.set(KEY, '{"v":1,"degraded":true}');
    await redis.client.call('client', 'kill', 'type', 'pubsub');
    await until(() => one.isDegraded('tips'));
    expect(one.list()[0].cause).toBe('override');
  });

  it('are ignored, and reported, in an unknown format', async () => {
    await redis.client.set(KEY, '{"v":2,"degraded":true}');
    const one = await instance();
    expect(one.isDegraded('tips')).toBe(false);
    expect(one.notices).toEqual([expect.stringContaining('cannot read its format')]);
  });
});
