import { gunzipSync } from 'node:zlib';
import fastifyCompress from '@fastify/compress';
import {
  Body,
  Catch,
  ClassSerializerInterceptor,
  Controller,
  Get,
  Inject,
  Injectable,
  Module,
  Param,
  ParseIntPipe,
  Post,
  Req,
  Res,
  Scope,
  UseGuards,
  UseInterceptors,
  ValidationPipe,
  Version,
  VersioningType,
} from '@nestjs/common';
import { HttpAdapterHost, REQUEST, RouterModule } from '@nestjs/core';

import { ApiOkResponse, DocumentBuilder, SwaggerModule } from '@nestjs/swagger';
import { Exclude } from 'class-transformer';
import { IsInt } from 'class-validator';
import compression from 'compression';
import { CacheFallback, Defer, Degrade, Priority, RateLimit, SkipSpillway } from 'nestjs-spillway';
import { ADAPTERS, onRedis, startApp } from '../support/app.js';
import { as, AuthGuard } from '../support/auth.js';
import { describeWithRedis, startRedis, type TestRedis } from '../support/redis.js';

const ONCE = { total: '1/min' };

class Account {
  name = 'ada';
  @Exclude() password = 'secret';
}

class Order {
  @IsInt() count: number;
}

@Injectable({ scope: Scope.REQUEST })
class Caller {
  constructor(@Inject(REQUEST) readonly req: any) {}
}

@Controller('scoped')
class Scoped {
  constructor(private readonly caller: Caller) {}
  @Get(':id') @UseGuards(AuthGuard) @RateLimit({ user: '1/min' }) @Degrade('scoped', { handler: 'lite' }) get(
    @Param('id', ParseIntPipe) id: number,
  ) {
    return ['full', id, this.caller.req.user.id];
  }
  lite(id: number) {
    return ['lite', id, this.caller.req.user.id];
  }
}

@Controller()
class Api {
  @Get('limited') @RateLimit(ONCE) limited() {}
  @Get('account')
  @UseInterceptors(ClassSerializerInterceptor)
  @RateLimit(ONCE)
  @Degrade('account', { handler: 'plainAccount' })
  account() {
    return new Account();
  }
  plainAccount() {
    return new Account();
  }
  @Get('own') @RateLimit(ONCE) @CacheFallback({ scope: 'public' }) own(@Res() res: any) {
    res.status(200).header('x-total', '3').send('x'.repeat(5000));
  }
  @Get('own-limited') @RateLimit(ONCE) ownLimited(@Res() res: any) {
    res.send('ok');
  }
  @Get('doc') @Version('1') @RateLimit(ONCE) @CacheFallback({ scope: 'public', ttl: '1h' }) first() {
    return 'one';
  }
  @Get('doc') @Version('2') @RateLimit(ONCE) @Priority('critical') second() {
    return 'two';
  }
}

@Controller('orders')
class Orders {
  @Post() @RateLimit({ total: '1/100ms' }) @Defer() create(@Body() order: Order, @Req() req: any) {
    return { order, raw: req.rawBody.toString() };
  }
  @Get('open') @SkipSpillway() @ApiOkResponse({ description: 'Open orders.' }) open() {}
}

describe.each(ADAPTERS)('beside what apps already have, on %s', (adapter) => {
  it('is not wrapped by a catch-all filter', async () => {
    @Catch()
    class Everything {
      constructor(private readonly host: HttpAdapterHost) {}
      catch(_error: unknown, host: any) {
        this.host.httpAdapter.reply(host.switchToHttp().getResponse(), 'caught', 418);
      }
    }
    const app = await startApp(adapter, {
      controllers: [Api],
      setUp: (nest) => nest.enableVersioning().useGlobalFilters(new Everything(nest.get(HttpAdapterHost))),
    });
    expect([
      await app.statuses(2, '/limited'),
      await app.statuses(2, '/own-limited'),
      await app.statuses(1, '/nowhere'),
    ]).toEqual([[200, 429], [200, 429], [418]]);
  });

  it('serializes a lite answer, and runs it with the route’s pipes in a request scope', async () => {
    const app = await startApp(adapter, {
      controllers: [Api, Scoped],
      providers: [Caller],
      setUp: (nest) => nest.enableVersioning(),
    });
    await app.call('/account');
    expect(await app.call('/account')).toMatchObject({ rung: 'lite', text: '{"name":"ada"}' });
    const answers = [];
    for (const user of ['a', 'a', 'b']) answers.push((await app.call('/scoped/7', as(user))).json);
    expect(answers).toEqual([
      ['full', 7, 'a'],
      ['lite', 7, 'a'],
      ['full', 7, 'b'],
    ]);
  });

  it('caches a @Res() route before compression, and compresses the copy for those who ask', async () => {
    const setUp = (nest: any) => (
      nest.enableVersioning(),
      adapter === 'express' ? nest.use(compression()) : nest.register(fastifyCompress)
    );
    const app = await startApp(adapter, { controllers: [Api], setUp });
    const gzip = { headers: { 'accept-encoding': 'gzip' } };
    const [live, plain, packed] = [
      await app.call('/own', gzip),
      await app.call('/own'),
      await app.call('/own', gzip),
    ];
    expect([plain.rung, plain.headers['x-total'], plain.text]).toEqual(['stale', '3', 'x'.repeat(5000)]);
    expect([live, packed].map(({ bytes }) => gunzipSync(bytes).toString())).toEqual([plain.text, plain.text]);
  });

  it('tells versions in a header apart', async () => {
    const setUp = (nest: any) => nest.enableVersioning({ type: VersioningType.HEADER, header: 'X-Version' });
    const app = await startApp(adapter, { controllers: [Api], setUp });
    const seen = [];
    for (const version of '1212') seen.push(await app.call('/doc', { headers: { 'x-version': version } }));
    expect(seen.map(({ rung, status, text }) => (status === 200 ? `${rung} ${text}` : rung))).toEqual([
      'live one',
      'live two',
      'cached one',
      'refused',
    ]);
  });

  it('knows routes under RouterModule and excluded from the prefix', async () => {
    @Module({ controllers: [Orders] })
    class Sales {}
    const imports = [Sales, RouterModule.register([{ path: 'sales', module: Sales }])];
    const app = await startApp(adapter, {
      imports,
      controllers: [Api],
      setUp: (nest) => nest.enableVersioning().setGlobalPrefix('api', { exclude: ['limited'] }),
    });
    expect(app.runtime.routes.list().map(({ id }) => id)).toEqual(
      expect.arrayContaining(['POST /api/sales/orders', 'GET /limited', 'GET /api/v2/doc']),
    );
  });

  it('keeps two apps in one process apart, though they share classes', async () => {
    const spec = {
      controllers: [Scoped],
      providers: [Caller],
      spillway: { admin: { token: 'a token that is long enough' } },
    };
    const apps = [await startApp(adapter, spec), await startApp(adapter, spec)];
    const rungs = [];
    for (const index of [0, 1, 0, 1]) rungs.push((await apps[index].call('/scoped/1', as('a'))).rung);
    expect(rungs).toEqual(['live', 'live', 'lite', 'lite']);
  });

  it('documents 202, 429 and 503 in Swagger, and keeps what the app documented', async () => {
    let paths: any;
    const setUp = (nest: any) =>
      ({ paths } = SwaggerModule.createDocument(nest, new DocumentBuilder().build()));
    await startApp(adapter, { controllers: [Orders, Scoped], providers: [Caller], setUp });
    const statuses = (path: string, method: string) => Object.keys(paths[path][method].responses);
    expect([
      statuses('/orders', 'post'),
      statuses('/orders/open', 'get'),
      statuses('/scoped/{id}', 'get'),
    ]).toEqual([['201', '202', '429', '503'], ['200'], ['200', '429', '503']]);
    expect(
      paths['/orders'].post.responses[429].content['application/problem+json'].schema.properties.retry_after,
    ).toEqual({ type: 'integer' });
    expect(paths['/scoped/{id}'].get.parameters).toHaveLength(1);
  });
});

describeWithRedis('a deferred request beside ValidationPipe, rawBody, a prefix and CORS', () => {
  let redis: TestRedis;
  beforeAll(async () => (redis = await startRedis({ durable: true })));
  afterAll(() => redis.stop());

  it.each(ADAPTERS)('runs through all of them on %s', async (adapter) => {
    const setUp = (nest: any) =>
      nest.setGlobalPrefix('api').useGlobalPipes(new ValidationPipe()).enableCors();
    const app = await startApp(adapter, {
      controllers: [Orders],
      spillway: onRedis(redis.url),
      nest: { rawBody: true },
      setUp,
    });
    app.runtime.admission.force(true);
    const post = (body: string) =>
      app.call('/api/orders', { body, headers: { 'content-type': 'application/json' } });
    const accepted = [await post('{ "count":  2 }'), await post('{"count":"many"}')];
    app.runtime.admission.force(undefined);
    const asBrowser = { headers: { prefer: 'wait=20', origin: 'https://shop.test' } };
    const [good, bad] = await Promise.all(
      accepted.map(({ headers }) => app.call(headers.location!, asBrowser)),
    );
    expect(accepted[0].headers.location).toMatch(/^\/api\/spillway\/jobs\//);
    expect([good.json.response.body, good.headers['access-control-allow-origin']]).toEqual([
      { order: { count: 2 }, raw: '{ "count":  2 }' },
      '*',
    ]);
    expect(bad.json.response.status).toBe(400);
  });
});
