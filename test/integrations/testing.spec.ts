import { Body, Controller, Get, Module, Post } from '@nestjs/common';
import { ExpressAdapter } from '@nestjs/platform-express';
import { FastifyAdapter } from '@nestjs/platform-fastify';
import { Test } from '@nestjs/testing';
import { CacheFallback, Defer, Degrade, Priority, RateLimit, SpillwayModule } from 'nestjs-spillway';
import { SpillwayTesting, SpillwayTestingModule } from 'nestjs-spillway/testing';
import { ADAPTERS, send, type Call } from '../support/app.js';

@Controller()
class Shop {
  loads = 0;
  orders: unknown[] = [];
  @Get('limited') @RateLimit({ ip: '1/min' }) limited() {}
  @Get('vital') @Priority('critical') vital() {}
  @Get('product') @CacheFallback({ scope: 'public', ttl: '5s' }) product() {
    return ++this.loads;
  }
  @Get('picks') @Degrade('picks', { handler: 'plain' }) picks() {
    return 'full';
  }
  plain() {
    return 'plain';
  }
  @Post('orders') @RateLimit({ total: '1/min' }) @Defer() order(@Body() order: unknown) {
    return { count: this.orders.push(order) };
  }
}

// The testing module must drop this Redis: the socket does not exist.
@Module({
  imports: [SpillwayModule.forRoot({ redis: '/nonexistent/redis.sock', namespace: 'shop' })],
  controllers: [Shop],
})
class AppModule {}

describe.each(ADAPTERS)('nestjs-spillway/testing on %s', (adapter) => {
  let app: any;
  let spillway: SpillwayTesting;
  let call: (path: string, options?: Call) => ReturnType<typeof send>;
  const rungs = (...paths: string[]) => Promise.all(paths.map(async (path) => (await call(path)).rung));

  beforeAll(async () => {
    const module = await Test.createTestingModule({ imports: [AppModule, SpillwayTestingModule] }).compile();
    app = module.createNestApplication(adapter === 'express' ? new ExpressAdapter() : new FastifyAdapter(), {
      forceCloseConnections: true,
    });
    await app.listen(0, '127.0.0.1');
    spillway = app.get(SpillwayTesting);
    const url = await app.getUrl();
    call = (path, options) => send(url + path, options);
  });
  afterEach(() => spillway.reset());
  afterAll(() => app.close());

  it('moves the clock of limits and of the cache', async () => {
    expect([(await call('/limited')).status, (await call('/limited')).status]).toEqual([200, 429]);
    const first = (await call('/product')).json;
    spillway.advance('4s');
    expect((await call('/product')).json).toBe(first);
    spillway.advance('55s');
    expect([(await call('/limited')).status, (await call('/product')).json]).toEqual([429, first + 1]);
    spillway.advance('1s');
    expect((await call('/limited')).status).toBe(200);
  });

  it('forces a level, and comes back from it at once', async () => {
    await call('/product');
    spillway.setLevel('overloaded');
    expect(await rungs('/limited', '/vital', '/product', '/picks')).toEqual([
      'refused',
      'live',
      'cached',
      'lite',
    ]);
    spillway.setLevel('normal');
    expect(await rungs('/limited', '/picks')).toEqual(['live', 'live']);
  });

  it('forces a feature until the reset', async () => {
    spillway.degrade('picks');
    expect((await call('/picks')).text).toBe('plain');
    spillway.reset();
    expect((await call('/picks')).text).toBe('full');
  });

  it('captures deferred requests and replays them on demand', async () => {
    const keyed = { body: { item: 2 }, headers: { 'idempotency-key': 'k' } };
    await call('/orders', { body: { item: 1 } });
    const { status, headers } = await call('/orders', keyed);
    expect([status, (await call('/orders', keyed)).headers.location]).toEqual([202, headers.location]);
    expect(spillway.deferred).toEqual([
      { route: 'POST /orders', method: 'POST', url: '/orders', body: Buffer.from('{"item":2}') },
    ]);
    expect((await call(headers.location!)).json.state).toBe('queued');

    expect(await spillway.replay()).toMatchObject([{ status: 201 }]);
    expect((await call(headers.location!)).json.response.body).toEqual({ count: 2 });
    expect(spillway.deferred).toEqual([]);
  });

  it('switches protection off', async () => {
    await call('/limited');
    expect(await rungs('/limited')).toEqual(['refused']);
    spillway.setLevel('overloaded');
    spillway.protect(false);
    expect(await rungs('/limited', '/picks')).toEqual(['live', 'live']);
  });
});
