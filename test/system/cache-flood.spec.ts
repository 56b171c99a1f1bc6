import { startPages } from '../cache/page-app.js';
import { startSpent, WITH_AOF } from '../deferral/order-app.js';
import { onRedis, times } from '../support/app.js';
import { describeWithRedis } from '../support/redis.js';
import { suiteRedis } from '../support/suite-redis.js';

const MIB = 1024 * 1024;
const QUERIES = 100_000;

describeWithRedis('100,000 distinct queries', () => {
  const redis = suiteRedis({ args: [...WITH_AOF.args, '--maxmemory', 32 * MIB] });

  it('leave both tiers within their bounds, and limits and deferral working', async () => {
    const spillway = onRedis(redis.url, { admission: false, cache: { localBytes: 2 * MIB } });
    const apps = [await startPages('express', { spillway }), await startPages('fastify', { spillway })];
    for (const { origin } of apps) origin.answer = () => 'x'.repeat(500);
    let sent = 0;
    const statuses: Record<number, number> = {};
    const caller = async () => {
      while (sent < QUERIES) {
        const { status } = await apps[sent % 2].call(`/pages/1?x=${sent++}`);
        statuses[status] = (statuses[status] ?? 0) + 1;
      }
    };
    await Promise.all(times(64, 0).map(caller));
    expect(statuses).toEqual({ 200: QUERIES });

    for (const { runtime } of apps) expect(runtime.cache.local.bytes).toBeLessThanOrEqual(2 * MIB);
    const keys = await redis.client.keys('*cache1*');
    const sizes = await Promise.all(keys.map((key) => redis.client.memory('USAGE', key, 'SAMPLES', 0)));
    expect(keys.length).toBeGreaterThan(1000);
    expect(sizes.reduce((sum, size) => sum! + size!, 0)).toBeLessThanOrEqual(8 * MIB);
    expect(await redis.client.info('errorstats')).not.toContain('OOM');

    const orders = await startSpent('express', { spillway });
    expect((await orders.order('second')).status).toBe(202);
  }, 600_000);
});
