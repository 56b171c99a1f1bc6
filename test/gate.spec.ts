import { AsyncLocalStorage } from 'node:async_hooks';
import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { get } from 'node:http';
import { connect } from 'node:http2';
import { get as getSecurely } from 'node:https';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import {
  Controller,
  Get,
  Param,
  Post,
  Req,
  ServiceUnavailableException,
  Sse,
  UseGuards,
} from '@nestjs/common';
import { APP_GUARD } from '@nestjs/core';
import { HealthCheckService, TerminusModule } from '@nestjs/terminus';
import {
  Degrade,
  FeatureFlags,
  Priority,
  RateLimit,
  SkipSpillway,
  SpillwayHealthIndicator,
} from 'nestjs-spillway';
import { Subject } from 'rxjs';
import { freePort } from '../scripts/process.mjs';
import { ADAPTERS, startApp } from './support/app.js';
import { as, AuthGuard } from './support/auth.js';
import { until } from './support/until.js';

const TOKEN = 'a token that is long enough';
const feed = new Subject<{ data: string }>();
let runs = 0;

@Controller()
class Api {
  @Get('plain') plain() {
    return ++runs;
  }
  @Get('limited') @RateLimit({ ip: '1/min' }) limited() {}
  @Get('vital/:id') @Priority('critical') vital() {}
  @Get('exempt') @SkipSpillway() exempt() {}
  @Get('picks/:id') @UseGuards(AuthGuard) @Degrade('picks', { handler: 'simple' }) picks(
    @Param('id') id: string,
  ) {
    return `full ${id}`;
  }
  simple(...args: string[]) {
    return `simple ${args.join()}`;
  }
  @Sse('feed') feed() {
    return feed;
  }
  @Post('upload') async upload(@Req() req: any) {
    return Buffer.concat(await (req.raw ?? req).toArray()).length;
  }
}

describe.each(ADAPTERS)('the gate on %s', (adapter) => {
  const start = (spec = {}) => startApp(adapter, { controllers: [Api], ...spec });

  it('under overload refuses by priority, gives rungs behind the guards, and answers probes', async () => {
    const app = await start();
    app.runtime.admission.force(true);
    const shed = await app.call('/plain');
    expect([shed.status, shed.headers['retry-after'], shed.json.type]).toEqual([
      503,
      '1',
      expect.stringMatching(/#temporary-reduced-capacity$/),
    ]);
    for (const path of ['/vital/1', '/exempt', '/health', '/health/live', '/health/ready'])
      expect([path, (await app.call(path)).status]).toEqual([path, 200]);
    expect((await app.call('/picks/7')).status).toBe(401);
    expect(await app.call('/picks/7', as('a'))).toMatchObject({ text: 'simple 7', rung: 'lite' });
  });

  it('goes lite while a feature is degraded, and comes back', async () => {
    const app = await start();
    const flags = app.nest.get(FeatureFlags);
    await flags.degrade('picks');
    expect((await app.call('/picks/7', as('a'))).text).toBe('simple 7');
    await flags.restore('picks');
    expect(await app.call('/picks/7', as('a'))).toMatchObject({ text: 'full 7', rung: 'live' });
    expect(new Api().picks('7')).toBe('full 7');
  });

  it('runs a request that waited in the async context that it arrived in', async () => {
    const trace = new AsyncLocalStorage();
    const seen: unknown[] = [];
    const setUp = (nest: any) =>
      nest.use((_req: any, _res: any, next: any) => (seen.push(trace.getStore()), next()));
    const app = await start({ setUp });
    jest.spyOn(app.runtime.admission['pacer'], 'allowsDirect').mockReturnValue(false);
    const server = app.nest.getHttpServer();
    const emit = server.emit.bind(server);
    server.emit = (name: string, req: any, res: any) =>
      name === 'request' ? trace.run(req.url, emit, name, req, res) : emit(name, req, res);
    await Promise.all(['/plain?a', '/plain?b'].map((path) => app.call(path)));
    expect(new Set(seen)).toEqual(new Set(['/plain?a', '/plain?b']));
  });

  it('never starts a request whose client left while it waited', async () => {
    const app = await start();
    const { admission } = app.runtime;
    const mayStart = [
      jest.spyOn(admission['pacer'], 'allowsDirect').mockReturnValue(false),
      jest.spyOn(admission['pacer'], 'arm').mockReturnValue(),
    ];
    runs = 0;
    const leaving = new AbortController();
    const left = app.call('/plain', { signal: leaving.signal }).catch(() => {});
    await until(() => admission.stats().queued === 1);
    leaving.abort();
    await Promise.all([left, until(() => admission.stats().queued === 0)]);
    for (const spy of mayStart) spy.mockRestore();
    expect((await app.call('/plain')).json).toBe(1);
  });

  it.each([
    ['enableCors', { setUp: (app: any) => app.enableCors({ exposedHeaders: ['x-own'] }) }],
    ['the cors option', { nest: { cors: { exposedHeaders: ['x-own'] } } }],
  ])('lets a browser read its refusals, with %s', async (_how, spec) => {
    const app = await start(spec);
    const browser = { headers: { origin: 'https://shop.test' } };
    await app.statuses(3, '/limited');
    const limited = await app.call('/limited', browser);
    app.runtime.admission.force(true);
    const replies = [limited, await app.call('/plain', browser), await app.call('/nowhere', browser)];
    expect(replies.map(({ status }) => status)).toEqual([429, 503, 503]);
    for (const { headers } of replies) {
      expect(headers['access-control-allow-origin']).toBe('*');
      expect(headers['access-control-expose-headers']).toMatch(/^x-own, Retry-After, RateLimit,/);
    }
    const preflight = {
      method: 'OPTIONS',
      headers: { ...browser.headers, 'access-control-request-method': 'GET' },
    };
    expect((await app.call('/plain', preflight)).status).toBe(204);
  });

  it('passes events and uploads, and holds no slot for them', async () => {
    const setUp = (app: any) =>
      adapter === 'fastify' &&
      app
        .getHttpAdapter()
        .getInstance()
        .addContentTypeParser('application/octet-stream', (_req: any, _body: any, done: any) => done(null));
    const app = await start({ setUp });
    const stream = get(`${app.url}/feed`);
    const responding = once(stream, 'response');
    await until(() => feed.observed);
    feed.next({ data: 'hello' });
    let received = '';
    (await responding)[0].on('data', (chunk: Buffer) => (received += chunk.toString()));
    await until(() => received.includes('data: hello'));
    expect(app.runtime.admission.stats().inFlight).toBe(0);
    const upload = await app.call('/upload', {
      body: Buffer.alloc(5_000_000),
      headers: { 'content-type': 'application/octet-stream' },
    });
    expect(upload.json).toBe(5_000_000);
    stream.destroy();
  });

  it('answers probes past a global guard and a global prefix, and shows details only to the admin', async () => {
    const providers = [{ provide: APP_GUARD, useClass: AuthGuard }];
    const app = await start({
      providers,
      setUp: (nest: any) => nest.setGlobalPrefix('api'),
      spillway: { limits: { ip: '1/min' }, admin: { token: TOKEN } },
    });
    app.runtime.health.force('normal');
    for (const path of ['/health/live', '/health/ready', '/health', '/health/?x=1'])
      expect(await app.call(path)).toMatchObject({ status: 200, text: '{"status":"ok"}' });
    app.runtime.health.force('overloaded');
    expect(await app.call('/health')).toMatchObject({ status: 200, text: '{"status":"degraded"}' });
    const { json } = await app.call('/health', { headers: { authorization: `Bearer ${TOKEN}` } });
    expect(json.details.load).toMatchObject({ status: 'degraded', level: 'overloaded' });
  });

  it('fails readiness for a critical dependency, asks it once for many probes, and hides its error', async () => {
    let asked = 0;
    let healthy = false;
    const database = () => {
      asked++;
      if (!healthy) throw new Error('password authentication failed');
      return { database: { status: 'up' } };
    };
    const app = await start({ spillway: { health: { path: 'status/', critical: [database] } } });
    const replies = await Promise.all(
      ['/status/ready', '/status/ready', '/status', '/status/live'].map((path) => app.call(path)),
    );
    expect([replies.map(({ status }) => status), asked]).toEqual([[503, 503, 503, 200], 1]);
    expect(replies[2].text).toBe('{"status":"error"}');
    healthy = true;
    await until(async () => (await app.call('/status/ready')).status === 200);
  });

  it.each([
    ['one that is up has its name', [() => ({ db: { status: 'down' } }), () => ({ db: { status: 'up' } })]],
    [
      'its error has details of its own',
      [() => Promise.reject(new ServiceUnavailableException({ details: { host: 'db' } }))],
    ],
  ])('fails readiness for a critical dependency even if %s', async (_, critical) => {
    const app = await start({ spillway: { health: { critical } } });
    expect((await app.call('/health/ready')).status).toBe(503);
  });

  it('reports a lost Redis though a critical dependency is called redis too', async () => {
    const redis = `redis://127.0.0.1:${await freePort()}`;
    const health = {
      critical: [() => ({ redis: { status: 'up' } })],
      thresholds: { cpu: {}, memory: {}, eventLoop: {} },
    };
    const app = await start({ spillway: { redis, namespace: 'lost', health } });
    expect((await app.call('/health')).json.status).toBe('degraded');
  });

  it('leaves the app’s own health route to it, with our indicator inside, even under overload', async () => {
    @Controller('health')
    class Health {
      constructor(
        private readonly health: HealthCheckService,
        private readonly spillway: SpillwayHealthIndicator,
      ) {}
      @Get() check() {
        return this.health.check([() => this.spillway.check()]);
      }
    }
    const app = await start({
      controllers: [Health],
      imports: [TerminusModule],
      spillway: { limits: { ip: '1/min' } },
    });
    app.runtime.admission.force(true);
    await app.call('/health');
    expect(await app.call('/health')).toMatchObject({
      status: 200,
      json: { status: 'degraded', details: { load: { status: 'degraded' } } },
    });
    expect((await app.call('/health/ready')).status).toBe(200);
  });
});

describe('the gate on other servers', () => {
  let tls: { key: Buffer; cert: Buffer };
  beforeAll(() => {
    const folder = mkdtempSync(join(tmpdir(), 'spillway-tls-'));
    const request =
      'req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key -out cert -subj /CN=test -addext subjectAltName=IP:127.0.0.1';
    execFileSync('openssl', request.split(' '), { cwd: folder, stdio: 'ignore' });
    tls = { key: readFileSync(join(folder, 'key')), cert: readFileSync(join(folder, 'cert')) };
    rmSync(folder, { recursive: true });
  });

  it('limits and sheds over TLS', async () => {
    const app = await startApp('express', { controllers: [Api], nest: { httpsOptions: tls } });
    const status = async (path: string) =>
      (
        await once(
          getSecurely(app.url.replace('http', 'https') + path, { ca: tls.cert, agent: false }),
          'response',
        )
      )[0].resume().statusCode;
    expect([await status('/limited'), await status('/limited'), await status('/limited')]).toEqual([
      200, 429, 429,
    ]);
    app.runtime.admission.force(true);
    expect([await status('/plain'), await status('/health/ready')]).toEqual([503, 200]);
  });

  it('limits and sheds over HTTP/2', async () => {
    const app = await startApp('fastify', { controllers: [Api], fastify: { http2: true, https: tls } });
    const session = connect(app.url.replace('http', 'https'), { ca: tls.cert });
    const status = async (path: string) =>
      (await once(session.request({ ':path': path }).resume(), 'response'))[0][':status'];
    expect([await status('/limited'), await status('/limited'), await status('/limited')]).toEqual([
      200, 429, 429,
    ]);
    app.runtime.admission.force(true);
    expect([await status('/plain'), await status('/vital/1'), await status('/health/ready')]).toEqual([
      503, 200, 200,
    ]);
    await until(() => app.runtime.gate.inFlight === 0);
    session.close();
  });

  it('protects requests that Fastify injects, which pass no server', async () => {
    const app = await startApp('fastify', { controllers: [Api] });
    const status = async (url: string) => (await app.nest.inject({ url })).statusCode;
    expect([
      await status('/limited'),
      await status('/limited'),
      await status('/limited'),
      await status('/health/live'),
    ]).toEqual([200, 429, 429, 200]);
  });
});
