import { NotFoundException } from '@nestjs/common';
import fc from 'fast-check';
import { latch, onRedis, times } from '../support/app.js';
import { describeWithRedis } from '../support/redis.js';
import { suiteRedis } from '../support/suite-redis.js';
import { until } from '../support/until.js';
import { fails, startPages } from './page-app.js';

const HOUR = { ttl: '1h' } as const;

describeWithRedis('SpillwayCache', () => {
  const redis = suiteRedis();

  describe.each(['in process', 'on Redis'])('%s', (where) => {
    const start = async () =>
      (await startPages('express', { spillway: where === 'on Redis' ? onRedis(redis.url) : {} })).cache;

    it('hits for empty values, and gives each caller a clone', async () => {
      const cache = await start();
      for (const [index, value] of [0, false, null, undefined, '', [], 10n].entries()) {
        await cache.get(`k${index}`, () => value, HOUR);
        expect(await cache.get(`k${index}`, fails, HOUR)).toEqual(value);
      }
      (await cache.get('list', () => [1], HOUR)).push(2);
      expect(await cache.get('list', fails, HOUR)).toEqual([1]);
    });

    it('makes one load for 1,000 concurrent misses, and shares its failure', async () => {
      const cache = await start();
      const [load, failing] = [jest.fn(async () => 'value'), jest.fn(async () => fails())];
      const values = await Promise.all(times(1000, 0).map(() => cache.get('k', load, HOUR)));
      const failures = await Promise.allSettled(times(10, 0).map(() => cache.get('other', failing, HOUR)));
      expect(values).toEqual(times(1000, 'value'));
      expect(failures.map(({ status }) => status)).toEqual(times(10, 'rejected'));
      expect([load.mock.calls.length, failing.mock.calls.length]).toEqual([1, 1]);
    });

    it('falls back on a failure or a slow load, but not after a 404', async () => {
      const cache = await start();
      await cache.get('k', () => 'old');
      await until(async () => (await cache.get('k', fails)) === 'old');
      const slow = latch<string>();
      expect(await cache.get('k', () => slow.opened, { timeout: '10ms' })).toBe('old');
      slow.open('new');
      await until(async () => (await cache.get('k', fails)) === 'new');
      await expect(cache.get('k', () => Promise.reject(new NotFoundException()))).rejects.toThrow(
        'Not Found',
      );
      await expect(cache.get('k', fails)).rejects.toThrow('origin is down');
    });

    it('loads again after the ttl, and keeps nothing past `stale`', async () => {
      const cache = await start();
      const brief = { ttl: '20ms', stale: '20ms' } as const;
      await cache.get('k', () => 'old', brief);
      await until(async () => (await cache.get('k', () => 'new', brief)) === 'new');
      await until(async () => (await cache.get('k', fails, brief).catch(() => 'gone')) === 'gone');
    });

    it('invalidates by key and by tag, and keeps the two apart', async () => {
      const cache = await start();
      const read = (value: string) =>
        Promise.all([
          cache.get('a', () => value, { ...HOUR, tags: [7] }),
          cache.get('b', () => value, { ...HOUR, tags: ['a'] }),
        ]);
      await read('first');
      await until(async () => (await read('unused')).join() === 'first,first');
      await cache.invalidate('a');
      expect(await read('second')).toEqual(['second', 'first']);
      await cache.invalidate({ tags: ['7', 'a'] });
      expect(await read('third')).toEqual(['third', 'third']);
    });
  });

  it('names what is wrong with its arguments', async () => {
    const { cache } = await startPages('express');
    await expect(cache.get(1 as any, fails)).rejects.toThrow('must be a string');
    await expect(cache.get('k', fails, { ttl: 5 as any })).rejects.toThrow('ttl');
    await expect(cache.invalidate({})).rejects.toThrow('needs a key or tags');
    await expect(cache.invalidate({ tags: [undefined as any] })).rejects.toThrow('a string or a number');
  });

  it('gives a value whatever has happened to the stored entry', async () => {
    const spillway = onRedis(redis.url);
    const { cache, runtime } = await startPages('express', { spillway });
    const field = fc.constantFrom('epoch', 'seq', 'tags', 'version', 'at', 'headers', 'body');
    const damage = fc.option(fc.uint8Array({ maxLength: 30 }));
    await fc.assert(
      fc.asyncProperty(field, damage, async (name, bytes) => {
        await cache.invalidate('k');
        await cache.get('k', () => 'value', HOUR);
        const [key] = await until(async () => {
          const keys = await redis.client.keys(`spillway:${spillway.namespace}:*:e:*`);
          return keys.length > 0 && keys;
        });
        await (bytes ? redis.client.hset(key, name, Buffer.from(bytes)) : redis.client.hdel(key, name));
        runtime.cache.local.clear();
        expect(await cache.get('k', () => 'value', HOUR)).toBe('value');
        expect(runtime.redisUp.get('cache')).toBe(true);
      }),
      { seed: 5, numRuns: 100 },
    );
  });
});
