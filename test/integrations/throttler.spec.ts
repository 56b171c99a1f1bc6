import { Controller, Get, Module } from '@nestjs/common';
import { APP_GUARD, NestFactory } from '@nestjs/core';
import { ThrottlerGuard, ThrottlerModule, ThrottlerStorageService } from '@nestjs/throttler';
import fc from 'fast-check';
import { SpillwayThrottlerStorage } from 'nestjs-spillway/throttler';
import { send } from '../support/app.js';
import { describeWithRedis, startRedis, type TestRedis } from '../support/redis.js';
import { until } from '../support/until.js';

describe('SpillwayThrottlerStorage', () => {
  afterEach(() => jest.restoreAllMocks());

  it("gives the guard the same values as the package's own storage", async () => {
    let now = 0;
    jest.spyOn(Date, 'now').mockImplementation(() => now);
    const gaps = fc.array(fc.constantFrom(0, 0, 0, 1000, 3000, 11_000), { maxLength: 40, size: 'max' });
    const property = fc.asyncProperty(
      fc.integer({ min: 1, max: 5 }),
      fc.constantFrom(0, 2000, 10_000, 30_000),
      gaps,
      async (limit, block, steps) => {
        const [theirs, ours] = [
          new ThrottlerStorageService(),
          new SpillwayThrottlerStorage({ clock: () => now }),
        ];
        let blockedBefore = false;
        for (const gap of steps) {
          now += gap;
          const [expected, actual] = await Promise.all(
            [theirs, ours].map((one) => one.increment('k', 10_000, limit, block, 'default')),
          );
          blockedBefore ||= expected.isBlocked;
          // Their window also turns over on a blocked hit, which ours does not count.
          const told = ({ isBlocked, timeToBlockExpire, totalHits, timeToExpire }: typeof actual) =>
            isBlocked
              ? { timeToBlockExpire }
              : { totalHits, timeToExpire: blockedBefore ? undefined : timeToExpire };
          expect(told(actual)).toEqual(told(expected));
        }
        theirs.onApplicationShutdown();
        await ours.onApplicationShutdown();
      },
    );
    await fc.assert(property, { seed: 7, numRuns: 200 });
  });

  it('blocks everything under a limit of 0', async () => {
    const storage = new SpillwayThrottlerStorage();
    expect(await storage.increment('k', 5000, 0, 5000, 'default')).toMatchObject({
      isBlocked: true,
      timeToBlockExpire: 5,
    });
  });
});

describeWithRedis('SpillwayThrottlerStorage behind ThrottlerGuard', () => {
  let redis: TestRedis;
  beforeAll(async () => (redis = await startRedis()));
  afterAll(() => redis.stop());

  it('shares named throttlers between apps, and outlives Redis', async () => {
    @Controller()
    class Root {
      @Get() get() {}
    }
    const throttlers = [
      { ttl: 60_000, limit: 100 },
      { name: 'short', ttl: 30_000, limit: 2, blockDuration: 90_000 },
    ];
    const storages = [0, 1].map(
      () => new SpillwayThrottlerStorage({ redis: redis.url, namespace: 'app', deadline: '5s' }),
    );
    const apps = await Promise.all(
      storages.map(async (storage) => {
        const providers = [{ provide: APP_GUARD, useClass: ThrottlerGuard }];
        @Module({
          imports: [ThrottlerModule.forRoot({ throttlers, storage })],
          controllers: [Root],
          providers,
        })
        class App {}
        const app = await NestFactory.create(App, { logger: false, forceCloseConnections: true });
        await app.listen(0, '127.0.0.1');
        return app;
      }),
    );
    try {
      const [a, b] = await Promise.all(apps.map((app) => app.getUrl()));
      expect((await send(a)).headers).toMatchObject({
        'x-ratelimit-limit': '100',
        'x-ratelimit-remaining': '99',
        'x-ratelimit-reset': '60',
        'x-ratelimit-remaining-short': '1',
        'x-ratelimit-reset-short': '30',
      });
      expect((await send(b)).headers['x-ratelimit-remaining-short']).toBe('0');
      expect(await send(a)).toMatchObject({ status: 429, headers: { 'retry-after-short': '90' } });

      let down = false;
      storages[0].events.on('redis', ({ up }) => (down = !up));
      await redis.kill();
      await until(() => down);
      expect((await send(a)).status).toBe(429);
      expect((await storages[0].increment('another', 1000, 5, 1000, 'default')).isBlocked).toBe(false);
    } finally {
      await Promise.all(apps.map((app) => app.close()));
    }
  });
});
