import { Controller, Get, Injectable, Module, Post, Sse, UseGuards } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import {
  CacheFallback,
  Defer,
  Degrade,
  Limiter,
  Priority,
  RateLimit,
  SpillwayGuard,
  SpillwayModule,
} from 'nestjs-spillway';
import { SpillwayRuntime } from '../libs/nest/runtime.js';
import { startApp } from './support/app.js';

function boot(decorators: MethodDecorator[], spillway: any = {}) {
  @Controller('things')
  class Things {
    list() {}
  }
  const descriptor = Object.getOwnPropertyDescriptor(Things.prototype, 'list')!;
  for (const decorate of decorators) decorate(Things.prototype, 'list', descriptor);
  return startApp('express', { controllers: [Things], spillway });
}

const NO_REDIS = '/nonexistent/redis.sock';

describe('boot', () => {
  it.each([
    [[Get(), RateLimit({ ip: '10/fortnight' })], '@RateLimit.ip: "10/fortnight" has a bad period'],
    [[Get(), RateLimit({ ip: ['1/s', { rate: '1/s', burst: 0 }] })], '@RateLimit.ip.1.burst: Too small'],
    [[Get(), RateLimit({ usr: '1/s' })], '@RateLimit.usr: is not total, ip, user'],
    [[Get(), RateLimit({ ip: undefined as any })], '@RateLimit.ip: must be a rule'],
    [[Get(), RateLimit('1/s' as any)], '@RateLimit: must be rules by dimension'],
    [[Get(), RateLimit({ ip: '1/s' }, { cost: -1 })], '@RateLimit.cost: '],
    [[Get(), RateLimit({ total: { rate: '1/s', key: () => 'a' } })], '@RateLimit.total.key: cannot be set'],
    [[Get(), Priority('urgent' as any)], '@Priority: Invalid option'],
    [[Get(), CacheFallback({} as any)], '@CacheFallback.scope: is required'],
    [[Get(), CacheFallback({ scope: 'tenant' })], '@CacheFallback.scope: must be'],
    [
      [Get(), CacheFallback({ scope: 'public', ttl: 5 as any })],
      '@CacheFallback.ttl: must be a duration with a unit',
    ],
    [
      [Get(), Degrade('f', { handler: 'missing' })],
      "@Degrade.handler: 'missing' is not another method of Things",
    ],
    [[Sse(), Defer()], '@Defer: cannot work on a stream'],
  ])('stops on a bad decorator, naming the route and the field (%#)', (decorators, message) =>
    expect(boot(decorators)).rejects.toThrow(`GET /things (Things.list): ${message}`),
  );

  it.each([
    [
      [Post(), CacheFallback({ scope: 'public' })],
      {},
      'POST /things (Things.list): @CacheFallback: works only on GET',
    ],
    [[Post(), Defer()], { redis: NO_REDIS, namespace: 'a' }, '@Defer: defer.secret: is required'],
    [[Get(), RateLimit({ ip: '1/s' })], { global: false }, 'does not use SpillwayGuard'],
    [[Get()], { redis: NO_REDIS }, 'namespace: is required with redis'],
    [[Get()], { limit: {} }, 'limit: is not a known option'],
    [[Get()], { limits: { ip: '5' } }, 'limits.ip: "5" is not a rate'],
    [[Get()], { admin: { token: 'short' } }, 'admin.token: must have at least 16 characters'],
    [[Get()], { deny: { ip: ['10.0.0/8'] } }, 'deny.ip.0: "10.0.0/8" is not an address'],
    [[Get()], { dimensions: { ip: () => 1 } }, 'dimensions.ip: is built in'],
  ])('stops on bad options (%#)', (decorators, spillway, message) =>
    expect(boot(decorators, spillway)).rejects.toThrow(message),
  );

  it('takes blank environment variables as unset, and says once that it runs in process', async () => {
    const app = await boot([Post(), RateLimit({ total: '1/min' }), Defer()], {
      redis: '',
      admin: { token: '' },
      defer: { secret: '' },
      policyFile: '',
    });
    expect(app.logs.filter((line) => line.startsWith('No redis option'))).toHaveLength(1);
    await app.call('/things', { body: {} });
    expect(await app.call('/things', { body: {} })).toMatchObject({
      status: 429,
      json: { detail: expect.stringContaining('no Redis') },
    });
    expect((await app.call('/metrics')).status).toBe(404);
  });

  it('boots, is ready and closes while Redis is absent', async () => {
    const app = await boot([Post(), Defer()], {
      redis: NO_REDIS,
      namespace: 'a',
      defer: { secret: 'sixteen characters' },
    });
    expect([
      (await app.call('/health/ready')).status,
      (await app.call('/things', { body: {} })).status,
    ]).toEqual([200, 201]);
  });

  it.each([true, false])(
    'charges once with SpillwayGuard named by the app, and global %s',
    async (global) => {
      const app = await boot([Get(), RateLimit({ ip: '2/min' }), UseGuards(SpillwayGuard)], { global });
      expect(await app.statuses(3, '/things')).toEqual([200, 200, 429]);
    },
  );

  it('is not ready until the app’s modules have booted, and stops before any of them', async () => {
    const phases: string[] = [];
    @Module({})
    class Database {
      constructor(private readonly runtime: SpillwayRuntime) {}
      onApplicationBootstrap = () => phases.push(this.runtime.phase);
      onModuleDestroy = () => phases.push(this.runtime.phase);
    }
    // Nest 11 has no `beforeClose`.
    const app = await startApp('express', {
      imports: [Database],
      setUp: (nest) => (nest.getHttpAdapter().beforeClose = undefined),
    });
    await app.close();
    expect(phases).toEqual(['starting', 'stopping']);
  });

  it('takes options from a factory, and works in an app without HTTP', async () => {
    @Injectable()
    class Jobs {
      constructor(readonly limiter: Limiter) {}
    }
    @Module({
      imports: [SpillwayModule.forRootAsync({ useFactory: async () => ({ limiter: { maxKeys: 5 } }) })],
      providers: [Jobs],
    })
    class Worker {}
    const context = await NestFactory.createApplicationContext(Worker, { logger: false });
    expect(await context.get(Jobs).limiter.consume('k', '2/min')).toMatchObject({
      allowed: true,
      remaining: 1,
    });
    await context.close();
  });
});
