import {
  Controller,
  Get,
  HttpCode,
  Injectable,
  Post,
  UseGuards,
  Version,
  VersioningType,
} from '@nestjs/common';
import { APP_GUARD } from '@nestjs/core';
import { AuthGuard as PassportGuard, PassportStrategy } from '@nestjs/passport';
import { CacheFallback, LimitInspector, RateLimit, SkipSpillway } from 'nestjs-spillway';
import { Strategy } from 'passport-local';
import { ADAPTERS, startApp, times } from './support/app.js';
import { as, AuthGuard } from './support/auth.js';

function controllerWith(...decorators: MethodDecorator[]) {
  @Controller()
  class Subject {
    @Get() get() {
      return 'ok';
    }
    @Post() @HttpCode(200) post() {
      return 'ok';
    }
  }
  for (const method of ['get', 'post']) {
    const descriptor = Object.getOwnPropertyDescriptor(Subject.prototype, method)!;
    for (const decorate of decorators) decorate(Subject.prototype, method, descriptor);
  }
  return [Subject];
}

const userIs = (userOf: (req: any) => unknown) => ({
  canActivate(context: any) {
    const req = context.switchToHttp().getRequest();
    req.user = userOf(req);
    return true;
  },
});

describe.each(ADAPTERS)('who is calling, on %s', (adapter) => {
  const start = (decorators: MethodDecorator[], spec = {}) =>
    startApp(adapter, { controllers: controllerWith(...decorators), ...spec });

  it.each([
    ['203.0.113.9:4001', '203.0.113.9:4002', '203.0.113.10:4001'],
    ['[2001:db8::1]:443', '2001:db8::1', '[2001:db9::1]:443'],
    ['2001:db8:0:1::a', '2001:DB8:0:1::b', '2001:db8:0:2::a'],
    ['::ffff:203.0.113.9', '203.0.113.9', '::ffff:203.0.113.8'],
    ['::ffff:cb00:7109', '203.0.113.9', '::ffff:cb00:7108'],
    ['nonsense', 'other nonsense', '203.0.113.9'],
  ])('counts %s and %s as one caller, and %s as another', async (first, same, other) => {
    const app = await start([RateLimit({ ip: '1/min' })]);
    expect(await app.statuses(3, '/', (n) => ({ from: [first, same, other][n] }))).toEqual([200, 429, 200]);
  });

  it('groups IPv6 by the configured prefix', async () => {
    const app = await start([RateLimit({ ip: '1/min' })], { spillway: { limiter: { ipv6Prefix: 48 } } });
    expect(await app.statuses(2, '/', (n) => ({ from: `2001:db8:0:${n}::a` }))).toEqual([200, 429]);
  });

  it('ignores X-Forwarded-For when no proxy is trusted, and says so once', async () => {
    const app = await start([RateLimit({ ip: '2/min' })], { trustProxy: false });
    expect(await app.statuses(4, '/', (n) => ({ from: `203.0.113.${n}` }))).toEqual([200, 200, 429, 429]);
    expect(app.logs.filter((line) => line.includes('trust proxy'))).toHaveLength(1);
  });

  it('counts requests that the auth guard rejects', async () => {
    const app = await start([RateLimit({ ip: '5/min' })], {
      providers: [{ provide: APP_GUARD, useClass: AuthGuard }],
    });
    expect(await app.statuses(20, '/')).toEqual([...times(5, 401), ...times(15, 429)]);
  });

  it('counts wrong passwords for one account from many addresses', async () => {
    @Injectable()
    class Local extends PassportStrategy(Strategy) {
      validate(username: string, password: string) {
        return password === 'right' && { username };
      }
    }
    const limit = RateLimit({ account: { rate: '3/min', key: (req) => req.body.username } });
    const app = await start([limit, UseGuards(PassportGuard('local'))], { providers: [Local] });
    const guess = (username: string) => (n: number) => ({
      from: `203.0.113.${n}`,
      body: { username, password: 'wrong' },
    });
    expect(await app.statuses(5, '/', guess('ada'))).toEqual([401, 401, 401, 429, 429]);
    expect(await app.statuses(1, '/', guess('bob'))).toEqual([401]);
  });

  it.each(['id', 'userId', 'sub'])('finds the user by %s', async (field) => {
    const guard = userIs((req) => ({ [field]: Number(req.headers['x-user']), username: 'same' }));
    const app = await start([RateLimit({ user: '1/min' }), UseGuards(guard)]);
    expect(await app.statuses(3, '/', (n) => ({ headers: { 'x-user': '010'[n] } }))).toEqual([200, 200, 429]);
  });

  it('counts a user without a known id by address, reports it once, and never caches for it', async () => {
    let loads = 0;
    @Controller()
    @UseGuards(userIs(() => ({ name: 'nobody' })))
    class Me {
      @Get() @RateLimit({ user: '2/min' }) @CacheFallback({ scope: 'user', ttl: '1h' }) me() {
        return ++loads;
      }
    }
    const app = await startApp(adapter, { controllers: [Me] });
    expect(await app.statuses(3, '/', { from: '203.0.113.1' })).toEqual([200, 200, 429]);
    expect(await app.statuses(1, '/', { from: '203.0.113.2' })).toEqual([200]);
    expect(loads).toBe(3);
    expect(app.logs.filter((line) => line.includes('req.user has no id'))).toHaveLength(1);
  });

  it.each([
    ['on the method', [UseGuards(AuthGuard)], {}],
    ['registered as APP_GUARD', [], { providers: [{ provide: APP_GUARD, useClass: AuthGuard }] }],
    ['added in main.ts', [], { setUp: (app: any) => app.useGlobalGuards(new AuthGuard()) }],
  ])('counts per user with the auth guard %s', async (_where, decorators, spec) => {
    const app = await start([RateLimit({ user: '1/min' }), ...decorators], spec);
    expect(await app.statuses(3, '/', (n) => as('aba'[n]))).toEqual([200, 200, 429]);
  });

  it('counts a key that needs the user after auth', async () => {
    const app = await start([
      RateLimit({ own: { rate: '1/min', key: (req) => req.user.id } }),
      UseGuards(AuthGuard),
    ]);
    expect(await app.statuses(3, '/', (n) => as('aba'[n]))).toEqual([200, 200, 429]);
  });

  it('counts by address when a key throws', async () => {
    const app = await start([RateLimit({ account: { rate: '1/min', key: (req) => req.body.username } })]);
    expect(await app.statuses(3, '/', (n) => ({ from: `203.0.113.${'121'[n]}` }))).toEqual([200, 200, 429]);
  });

  it('keeps hostile keys apart, and gives none a fresh budget', async () => {
    const app = await start([RateLimit({ account: { rate: '1/min', key: (req) => req.body.name } })]);
    const post = (names: unknown[]) => app.statuses(names.length, '/', (n) => ({ body: { name: names[n] } }));
    const long = 'x'.repeat(10_000);
    const distinct = [`${long}a`, `${long}b`, 'a:b', 'a|b', '{a}', '@127.0.0.1', '127.0.0.1'];
    expect(await post(distinct)).toEqual(times(7, 200));
    expect(await post(distinct)).toEqual(times(7, 429));
    expect(await post([{ n: 1 }, { n: 2 }, ['a'], { toString: 'x' }, null])).toEqual([200, ...times(4, 429)]);
  });

  it('gives a route one budget however it is reached', async () => {
    @Controller()
    class Login {
      @Get(['login', 'signin']) @Version(['1', '2']) @RateLimit({ ip: '4/min' }) login() {}
    }
    const setUp = (app: any) => app.setGlobalPrefix('api').enableVersioning({ type: VersioningType.URI });
    const app = await startApp(adapter, { controllers: [Login], setUp });
    // Fastify's router tells upper from lower case, so there the odd spelling is a 404.
    const odd = adapter === 'express' ? '/api/v1/LOGIN/' : '/api/v1/login?x=1';
    for (const path of ['/api/v2/login', '/api/v1/signin', odd])
      expect((await app.call(path)).status).toBe(200);
    expect(await app.statuses(2, '/api/v1/login', { method: 'HEAD' })).toEqual([200, 429]);
    expect((await app.call(odd)).status).toBe(429);
  });

  it('reads custom dimensions after the guards', async () => {
    const spillway = { dimensions: { tenant: (req: any) => req.user.id.split('@')[1] } };
    const app = await start([RateLimit({ tenant: '1/min' }), UseGuards(AuthGuard)], { spillway });
    expect(await app.statuses(3, '/', (n) => as(['a@x', 'a@y', 'b@x'][n]))).toEqual([200, 200, 429]);
  });

  it('applies allow and deny lists by CIDR and by key', async () => {
    const spillway = {
      allow: { ip: ['10.0.0.0/8'], user: ['staff'] },
      deny: { ip: ['10.6.6.6', '2001:db8::/32'], user: ['banned'] },
    };
    const app = await start([RateLimit({ user: '1/min' }), UseGuards(AuthGuard)], { spillway });
    const twice = (user: string, from: string) => app.statuses(2, '/', { ...as(user), from });
    expect(await twice('a', '10.1.2.3')).toEqual([200, 200]);
    expect(await twice('a', '11.1.2.3')).toEqual([200, 429]);
    expect(await twice('staff', '11.1.2.3')).toEqual([200, 200]);
    expect(await twice('b', '::ffff:10.6.6.6')).toEqual([403, 403]);
    expect(await twice('b', '2001:db8:5::1')).toEqual([403, 403]);
    expect(await twice('banned', '10.1.2.3')).toEqual([403, 403]);
  });

  it('exempts a skipped route from module-level limits', async () => {
    const app = await start([SkipSpillway()], { spillway: { limits: { ip: '1/min' } } });
    expect(await app.statuses(2, '/')).toEqual([200, 200]);
  });

  it('looks at and resets one caller', async () => {
    const app = await start([RateLimit({ ip: { rate: '1/min', lockout: '30d' } })]);
    const from = { from: '2001:db8::7' };
    expect(await app.statuses(3, '/', from)).toEqual([200, 429, 429]);
    const inspector = app.nest.get(LimitInspector);
    const [state] = await inspector.inspect('ip', '2001:db8::8');
    expect(state).toMatchObject({ budget: 'GET /|ip', rate: '1/min', remaining: 0 });
    expect(Math.round(state.lockedForMs / 86_400_000)).toBe(30);
    await inspector.reset('ip', '2001:db8::/64');
    expect(await app.statuses(1, '/', from)).toEqual([200]);
  });
});
