import { cableTo } from '../../../test/support/cable.js';
import { describeWithRedis, startRedis } from '../../../test/support/redis.js';
import { until } from '../../../test/support/until.js';
import { SpillwayEvents } from '../events/spillway-events.js';
import { Fleet } from '../redis/fleet.js';
import { FeatureFlags } from './feature-flags.js';

const KEY = 'spillway:shop:features';

describeWithRedis('overrides across the fleet', () => {
  let redis;
  const running = [];
  beforeAll(async () => (redis = await startRedis()));
  afterAll(() => redis.stop());
  afterEach(async () => {
    await Promise.all(running.splice(0).map((stop) => stop()));
    await redis.client.flushall();
  });

  async function instance(namespace = 'shop', { url = redis.url, features = { tips: {} } as object } = {}) {
    const events = new SpillwayEvents();
    const notices = [];
    events.on('notice', ({ message }) => notices.push(message));
    const fleet = new Fleet(url, namespace, events);
    const flags = new FeatureFlags(features as any, events, fleet);
    running.push(() => (flags.stop(), fleet.close()));
    await flags.start();
    return Object.assign(flags, { notices });
  }

  it('reach the other instances and later ones, but not another namespace', async () => {
    const [one, two] = await Promise.all([instance(), instance()]);
    const written = one.degrade('tips');
    expect(one.isDegraded('tips')).toBe(true);
    await written;
    expect(JSON.parse(await redis.client.hget(KEY, 'tips'))).toEqual({
      v: 1,
      at: expect.any(Number),
      degraded: true,
    });
    await until(() => two.isDegraded('tips'));
    expect((await instance()).isDegraded('tips')).toBe(true);
    expect((await instance('blog')).isDegraded('tips')).toBe(false);
    await two.auto('tips');
    await until(() => !one.isDegraded('tips'));
    expect((await instance()).isDegraded('tips')).toBe(false);
  });

  it('expire everywhere', async () => {
    const [one, two] = await Promise.all([instance(), instance()]);
    await one.degrade('tips', { for: '1h' });
    await until(() => two.isDegraded('tips'));
    expect(two.list()[0].override.expiresAtMs - Date.now()).toBeGreaterThan(3_500_000);
    await one.degrade('tips', { for: '50ms' });
    await until(() => !one.isDegraded('tips') && !two.isDegraded('tips'));
    expect((await instance()).isDegraded('tips')).toBe(false);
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

  it('reach an instance that hears no message', async () => {
    const one = await instance();
    await redis.client.hset(KEY, 'tips', '{"v":1,"at":1,"degraded":true}');
    await until(() => one.isDegraded('tips'));
    expect(one.list()[0].cause).toBe('override');
  });

  it('that were made during an outage do not replace a later one', async () => {
    const cable = await cableTo(redis);
    const [cutOff, other] = await Promise.all([instance('shop', cable), instance()]);
    cable.cut();
    await expect(cutOff.degrade('tips')).rejects.toThrow('Redis is unavailable');
    const cutAt = Date.now();
    await until(async () => {
      await other.restore('tips');
      return JSON.parse(await redis.client.hget(KEY, 'tips')).at > cutAt;
    });
    cable.mend();
    await until(() => !cutOff.isDegraded('tips'));
    expect((await instance()).list()[0].override.degraded).toBe(false);
  });

  it('are written again when Redis has lost them, and have no TTL that would invite eviction', async () => {
    await (await instance()).degrade('tips', { for: '1h' });
    expect(await redis.client.pttl(KEY)).toBe(-1);
    await redis.client.flushall();
    await until(() => redis.client.exists(KEY));
    expect((await instance()).isDegraded('tips')).toBe(true);
  });

  it('of a feature that a deploy has removed are reported, and can be dropped', async () => {
    await (await instance()).degrade('tips');
    const deployed = await instance('shop', { features: { search: {} } });
    expect(deployed.notices).toEqual([expect.stringContaining("'tips' has an override")]);
    await deployed.auto('tips');
    expect((await instance()).isDegraded('tips')).toBe(false);
  });

  it('are ignored, and reported, in an unknown format', async () => {
    await redis.client.hset(KEY, 'tips', '{"v":2,"at":1,"degraded":true}');
    const one = await instance();
    expect(one.isDegraded('tips')).toBe(false);
    expect(one.notices).toEqual([expect.stringContaining('cannot read its format')]);
  });
});
