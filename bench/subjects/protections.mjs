// What can stand around an app's handlers. Each gives the parts that it adds, and imports only its own library.
import { HttpCode, HttpException, UseInterceptors } from '@nestjs/common';
import { APP_GUARD } from '@nestjs/core';
import { flexibleLimiter, nestLabStorage, spillwayStorage } from './limiters.mjs';
import { watchRedis } from './troubles.mjs';

async function throttler(storage, { limit, periodMs }) {
  const { ThrottlerGuard, ThrottlerModule } = await import('@nestjs/throttler');
  return {
    imports: [ThrottlerModule.forRoot({ throttlers: [{ limit, ttl: periodMs }], storage })],
    providers: [{ provide: APP_GUARD, useClass: ThrottlerGuard }],
  };
}

export const PROTECTIONS = {
  none: () => ({}),

  async spillway({ redis, options }) {
    const spillway = await import('nestjs-spillway');
    const { SpillwayModule, SpillwayEvents, RateLimit, Priority, CacheFallback, Degrade, Defer } = spillway;
    return {
      imports: [SpillwayModule.forRoot({ redis, namespace: 'bench', ...options })],
      decorators: ({ limits, priority, cache, feature, defer }) =>
        [
          limits && RateLimit(limits),
          priority && Priority(priority),
          cache && CacheFallback(cache),
          feature && Degrade(feature, { handler: 'lite' }),
          defer && Defer(defer),
        ].filter(Boolean),
      prepare: (app) => watchRedis(app.get(SpillwayEvents)),
    };
  },

  throttler: async (spec) => throttler(await nestLabStorage(spec), spec),

  'throttler-on-spillway': async (spec) => throttler(await spillwayStorage(spec), spec),

  /** The least that a guard can do with rate-limiter-flexible: it sets no headers. */
  async flexible(spec) {
    const limiter = await flexibleLimiter(spec);
    const refuse = (reason) => {
      throw reason instanceof Error ? reason : new HttpException('Too Many Requests', 429);
    };
    const canActivate = (context) =>
      limiter.consume(context.switchToHttp().getRequest().ip).then(() => true, refuse);
    return { providers: [{ provide: APP_GUARD, useValue: { canActivate } }] };
  },

  /** It refuses by a handler of its own, which is much cheaper than its default of an error through Nest's filters. */
  async 'under-pressure'({ options }) {
    const { default: underPressure } = await import('@fastify/under-pressure');
    const pressureHandler = (_, reply) =>
      void reply.code(503).header('retry-after', 1).send('{"status":503}');
    return { prepare: (app) => app.register(underPressure, { ...options, pressureHandler }) };
  },

  async 'cache-interceptor'({ redis, ttlMs }) {
    const { CacheInterceptor, CacheModule } = await import('@nestjs/cache-manager');
    const { createKeyv } = await import('@keyv/redis');
    return {
      imports: [CacheModule.register({ stores: [createKeyv(redis)], ttl: ttlMs })],
      decorators: () => [UseInterceptors(CacheInterceptor)],
    };
  },

  /** Puts the request on a queue in place of the handler. */
  async bullmq({ redis }) {
    const { Queue } = await import('bullmq');
    const { hostname: host, port } = new URL(redis);
    const queue = new Queue('bare', { connection: { host, port: Number(port), enableAutoPipelining: true } });
    await queue.waitUntilReady();
    return {
      decorators: () => [HttpCode(202)],
      handler: async (body) => ({ id: (await queue.add('order', body)).id }),
    };
  },
};
