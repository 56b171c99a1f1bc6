import { UseGuards, VERSION_NEUTRAL, VersioningType } from '@nestjs/common';
import { RateLimit } from 'nestjs-spillway';
import { ADAPTERS, onRedis, times } from '../support/app.js';
import { as, AuthGuard } from '../support/auth.js';
import { describeWithRedis } from '../support/redis.js';
import { suiteRedis } from '../support/suite-redis.js';
import { fails, startPages, type PageSpec } from './page-app.js';

const optionalUser = UseGuards({
  canActivate(context: any) {
    const req = context.switchToHttp().getRequest();
    const id = req.headers.authorization?.slice('User '.length);
    if (id) req.user = { id };
    return true;
  },
});

describeWithRedis('whose cached answer it is', () => {
  const redis = suiteRedis();

  describe.each(ADAPTERS)('on %s', (adapter) => {
    const start = (spec: PageSpec = {}) => startPages(adapter, { spillway: onRedis(redis.url), ...spec });

    it('shows Alice, Bob and an anonymous caller only their own, and keeps none for the last', async () => {
      const app = await start({ cache: { scope: 'user' }, decorators: [optionalUser] });
      app.origin.answer = (req) => `${req.user?.id} ${app.origin.loads}`;
      const round = async () => {
        const texts = [];
        for (const caller of [as('alice'), as('bob'), {}])
          texts.push((await app.call('/pages/me', caller)).text);
        return texts;
      };
      expect(await round()).toEqual(['alice 1', 'bob 2', 'undefined 3']);
      expect(await round()).toEqual(['alice 1', 'bob 2', 'undefined 4']);
      app.origin.answer = fails;
      expect(await app.statuses(1, '/pages/me', as('carol'))).toEqual([500]);
      expect(await app.statuses(1, '/pages/me')).toEqual([500]);
    });

    it('shares within a dimension, and not across it', async () => {
      const spillway = onRedis(redis.url, { dimensions: { tenant: (req) => req.headers['x-org'] } });
      const app = await start({ cache: { scope: 'tenant' }, spillway });
      const load = async (user: string, org: string) =>
        (await app.call('/pages/1', as(user, { 'x-org': org }))).json.load;
      expect([await load('a', 'one'), await load('b', 'one'), await load('a', 'two')]).toEqual([1, 1, 2]);
    });

    it.each([
      ['accept-language', 'de', 'en'],
      ['host', 'app.test', 'app.test:8080'],
      ['x-forwarded-host', 'one.test', 'two.test'],
      ['x-currency', 'EUR', 'CHF'],
      ['x-version', '1', '2'],
    ])('keeps an entry for each %s', async (name, one, other) => {
      const versioning = {
        type: VersioningType.HEADER,
        header: 'X-Version',
        defaultVersion: VERSION_NEUTRAL,
      };
      const app = await start({
        cache: { vary: ['X-Currency'] },
        setUp: (nest) => nest.enableVersioning(versioning),
      });
      const loads = [];
      for (const value of [one, other, one, other])
        loads.push((await app.call('/pages/1', { headers: { [name]: value } })).json.load);
      expect(loads).toEqual([1, 2, 1, 2]);
    });

    it('keeps an entry for each path and query', async () => {
      const app = await start();
      const loads = [];
      for (const path of ['/pages/1', '/pages/2', '/pages/1?a=1', '/pages/1'])
        loads.push((await app.call(path)).json.load);
      expect(loads).toEqual([1, 2, 3, 1]);
    });

    it('does not store the answer to a GET with a body', async () => {
      const app = await start();
      await app.call('/pages/1', { method: 'GET', body: {}, headers: { 'content-length': '2' } });
      expect((await app.call('/pages/1')).json.load).toBe(2);
    });

    it.each([
      ['set-cookie', 'session=1', 'user', 2],
      ['cache-control', 'max-age=0, No-Store', 'user', 2],
      ['cache-control', 'private', 'public', 2],
      ['cache-control', 'private', 'user', 1],
      ['vary', 'Authorization', 'public', 2],
      ['vary', 'Authorization', 'user', 1],
      ['vary', '*', 'user', 2],
    ])('with %s: %s under the %s scope, two requests make %i loads', async (name, value, scope, loads) => {
      const app = await start({ cache: { scope }, decorators: [optionalUser] });
      app.origin.answer = (_req, res) => (res.header(name, value), 'page');
      await app.statuses(2, '/pages/1', as('alice'));
      expect(app.origin.loads).toBe(loads);
    });

    it('heeds a Vary that middleware sets, and says what to add', async () => {
      const vary = (_req: any, res: any, next: () => void) => (res.setHeader('vary', 'X-Org'), next());
      const app = await start({ setUp: (nest) => nest.use(vary) });
      app.origin.answer = (req) => req.headers['x-org'];
      await app.call('/pages/1', { headers: { 'x-org': 'one' } });
      expect((await app.call('/pages/1', { headers: { 'x-org': 'two' } })).text).toBe('two');
      expect(app.logs.join()).toContain('varies by x-org');
    });

    it('stores nothing when a session plugin adds its cookie at the last moment', async () => {
      const onExpress = (_req: any, res: any, next: () => void) => {
        const { writeHead } = res;
        res.writeHead = (...args: unknown[]) => writeHead.apply(res.setHeader('set-cookie', 's=1'), args);
        next();
      };
      const onFastify = async (_req: any, reply: any) => void reply.header('set-cookie', 's=1');
      const app = await start({
        setUp: (nest) =>
          adapter === 'express'
            ? nest.use(onExpress)
            : nest.getHttpAdapter().getInstance().addHook('onSend', onFastify),
      });
      await app.statuses(2, '/pages/1');
      expect(app.origin.loads).toBe(2);
    });

    it('runs the guards before a hit', async () => {
      const app = await start({ decorators: [UseGuards(AuthGuard)] });
      await app.call('/pages/1', as('alice'));
      expect((await app.call('/pages/1')).status).toBe(401);
    });

    it('is no way to guess passwords', async () => {
      const app = await start({ decorators: [UseGuards(AuthGuard), RateLimit({ ip: '1/h' })] });
      await app.call('/pages/1', as('alice'));
      expect((await app.call('/pages/1', as('alice'))).rung).toBe('cached');
      const guesses = await Promise.all(times(10, 0).map(() => app.call('/pages/1')));
      expect(guesses.map(({ status }) => status).sort()).toEqual([401, ...times(9, 429)]);
      expect((await app.call('/pages/1', as('alice'))).status).toBe(429);
    });
  });
});
