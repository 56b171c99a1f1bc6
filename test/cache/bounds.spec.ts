import { ADAPTERS, onRedis } from '../support/app.js';
import { describeWithRedis } from '../support/redis.js';
import { suiteRedis } from '../support/suite-redis.js';
import { startPages } from './page-app.js';

describeWithRedis("the cache's bounds", () => {
  const redis = suiteRedis();

  describe.each(ADAPTERS)('on %s', (adapter) => {
    it('hold in both tiers under distinct queries, and keep what is in use', async () => {
      const spillway = onRedis(redis.url, { cache: { localBytes: 50_000, redisBytes: 100_000 } });
      const app = await startPages(adapter, { spillway });
      app.origin.answer = () => 'x'.repeat(5000);
      for (let query = 0; query < 60; query++) await app.statuses(2, `/pages/1?x=${query}`);
      expect(app.origin.loads).toBe(60);

      const keys = await redis.client.keys(`spillway:${spillway.namespace}:*cache1*`);
      const sizes = await Promise.all(keys.map((key) => redis.client.memory('USAGE', key, 'SAMPLES', 0)));
      const total = sizes.reduce((sum, size) => sum! + size!, 0);
      expect(total).toBeGreaterThan(50_000);
      expect(total).toBeLessThanOrEqual(100_000);
      expect(app.runtime.cache.local.bytes).toBeLessThanOrEqual(50_000);
    });

    it('let an answer over maxEntryBytes through unstored', async () => {
      const app = await startPages(adapter, {
        spillway: onRedis(redis.url, { cache: { maxEntryBytes: 10 } }),
      });
      app.origin.answer = () => 'eleven long';
      expect(await app.statuses(2, '/pages/1')).toEqual([200, 200]);
      expect(app.origin.loads).toBe(2);
    });
  });
});
