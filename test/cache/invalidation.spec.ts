import { RedisUnavailableError } from 'nestjs-spillway';
import { ADAPTERS, latch, onRedis } from '../support/app.js';
import { cableTo } from '../support/cable.js';
import { describeWithRedis } from '../support/redis.js';
import { suiteRedis } from '../support/suite-redis.js';
import { until } from '../support/until.js';
import { fails, startPages } from './page-app.js';

describeWithRedis('invalidation', () => {
  const redis = suiteRedis();

  describe.each(ADAPTERS)('on %s', (adapter) => {
    async function startPair() {
      const cable = await cableTo(redis);
      const spillway = onRedis(redis.url);
      const cache = { tags: (req: any) => [`page:${req.params.id}`] };
      const near = await startPages(adapter, { spillway, cache });
      const far = await startPages(adapter, { spillway: { ...spillway, redis: cable.url }, cache });
      const farIs = (up: boolean) => until(() => far.runtime.redisUp.get('cache') === up);
      return { near, far, cable, farIs };
    }

    it.each([['/pages/1'], [{ tags: ['page:1'] }]])(
      'of %j reaches every instance and spelling',
      async (target) => {
        const { near, far } = await startPair();
        const paths = ['/pages/1', '/pages/1?a=b', '/pages/%31', '/pages/2'];
        for (const path of paths) await far.statuses(2, path);
        await near.cache.invalidate(target);
        far.origin.answer = near.origin.answer = fails;
        for (const app of [far, near]) {
          const replies = await Promise.all(paths.map((path) => app.call(path)));
          expect(replies.map(({ status }) => status)).toEqual([500, 500, 500, 200]);
        }
      },
    );

    it('during a slow load keeps its value from those who come later', async () => {
      const { near, far } = await startPair();
      const slow = latch<string>();
      far.origin.answer = () => slow.opened;
      const early = far.call('/pages/1');
      await until(() => far.origin.loads === 1);
      await near.cache.invalidate('/pages/1');
      far.origin.answer = near.origin.answer = fails;
      const later = far.call('/pages/1');
      await until(() => far.runtime.gate.inFlight === 2);
      slow.open('old');
      expect([(await early).text, (await later).status]).toEqual(['old', 500]);
      expect((await near.call('/pages/1')).status).toBe(500);
    });

    it('holds on an instance that was cut off, which meanwhile says stale', async () => {
      const { near, far, cable, farIs } = await startPair();
      await far.statuses(2, '/pages/1');
      cable.cut();
      await near.cache.invalidate('/pages/1');
      far.origin.answer = fails;
      expect(await far.call('/pages/1')).toMatchObject({ status: 200, rung: 'stale' });
      cable.mend();
      await farIs(true);
      expect((await far.call('/pages/1')).status).toBe(500);
    });

    it('without Redis drops the local copy, and rejects', async () => {
      const { far, cable, farIs } = await startPair();
      await far.statuses(2, '/pages/1');
      cable.cut();
      await farIs(false);
      await expect(far.cache.invalidate('/pages/1')).rejects.toThrow(RedisUnavailableError);
      far.origin.answer = fails;
      expect((await far.call('/pages/1')).status).toBe(500);
    });
  });

  it('leaves requests answered while Redis is frozen', async () => {
    const app = await startPages('express', {
      spillway: onRedis(redis.url, { cache: { deadline: '50ms' } }),
    });
    await app.statuses(2, '/pages/1');
    redis.freeze();
    expect((await app.call('/pages/2')).status).toBe(200);
    expect(await app.call('/pages/1')).toMatchObject({ rung: 'stale', json: { load: 1 } });
  });
});
