import { gunzipSync } from 'node:zlib';
import fastifyCompress from '@fastify/compress';
import { ClassSerializerInterceptor, HttpException, UseGuards, UseInterceptors } from '@nestjs/common';
import { Exclude } from 'class-transformer';
import compression from 'compression';
import { RateLimit } from 'nestjs-spillway';
import { map } from 'rxjs';
import { ADAPTERS, latch, onRedis, times, type Reply } from '../support/app.js';
import { describeWithRedis } from '../support/redis.js';
import { suiteRedis } from '../support/suite-redis.js';
import { until } from '../support/until.js';
import { fails, startPages, type PageSpec } from './page-app.js';

const FALLBACK_ONLY = { ttl: undefined };

class Account {
  name = 'alice';
  @Exclude() password = 'hunter2';
}

describeWithRedis('cached answers', () => {
  const redis = suiteRedis();

  describe.each(ADAPTERS)('on %s', (adapter) => {
    const start = (spec: PageSpec = {}) => startPages(adapter, { spillway: onRedis(redis.url), ...spec });

    it('equal the live one byte for byte, on another instance too', async () => {
      const spillway = onRedis(redis.url);
      const [one, other] = [await start({ spillway }), await start({ spillway })];
      one.origin.answer = (_req, res) => (res.header('x-own', 'kept'), { text: 'grüß 🌊' });
      const live = await one.call('/pages/1');
      await one.call('/pages/1');
      const hit = await other.call('/pages/1');
      expect(hit.bytes).toEqual(live.bytes);
      expect(hit.headers).toEqual({ ...live.headers, age: expect.any(String), date: expect.any(String) });
      expect([one.origin.loads, other.origin.loads]).toEqual([1, 0]);
    });

    it.each([
      ['cached', {}],
      ['stale', FALLBACK_ONLY],
    ])('leave out excluded fields and are wrapped once, when %s', async (rung, cache) => {
      const wrap = { intercept: (_: unknown, next: any) => next.handle().pipe(map((data) => ({ data }))) };
      const app = await start({
        cache,
        decorators: [UseInterceptors(ClassSerializerInterceptor), RateLimit({ ip: '1/h' })],
        setUp: (nest) => nest.useGlobalInterceptors(wrap),
      });
      app.origin.answer = () => new Account();
      await app.call('/pages/1');
      const reply = await until(async () => {
        const over = await app.call('/pages/1');
        return over.status === 200 && over;
      });
      expect([reply.rung, reply.json]).toEqual([rung, { data: { name: 'alice' } }]);
      expect((await app.call('/pages/2')).status).toBe(429);
    });

    it('hit for 0, false, null and []', async () => {
      const app = await start();
      for (const [index, value] of [0, false, null, []].entries()) {
        app.origin.answer = () => value;
        const [live, hit] = [await app.call(`/pages/${index}`), await app.call(`/pages/${index}`)];
        expect([hit.status, hit.text, app.origin.loads]).toEqual([200, live.text, index + 1]);
      }
    });

    it.each([
      [404, 500],
      [403, 500],
      [400, 200],
    ])('pass on a %i, after which a failure gives %i', async (status, afterwards) => {
      const app = await start({ cache: FALLBACK_ONLY });
      await app.statuses(2, '/pages/1');
      app.origin.answer = fails;
      expect(await app.call('/pages/1')).toMatchObject({ status: 200, rung: 'stale' });
      app.origin.answer = () => Promise.reject(new HttpException('no', status));
      expect((await app.call('/pages/1')).status).toBe(status);
      app.origin.answer = fails;
      expect((await app.call('/pages/1')).status).toBe(afterwards);
    });

    it('answer If-None-Match with 304, live and from the cache, and HEAD without a body', async () => {
      const app = await start();
      app.origin.answer = () => 'page';
      const { etag } = (await app.call('/pages/1')).headers;
      const holding = (tag: string) => ({ headers: { 'if-none-match': tag } });
      const unchanged = { status: 304, text: '', headers: { etag } };
      expect(await app.call('/pages/1', holding(`"other", ${etag}`))).toMatchObject(unchanged);
      expect(await app.call('/pages/2', holding(etag!))).toMatchObject(unchanged);
      expect(await app.call('/pages/2', holding('"other"'))).toMatchObject({ status: 200, text: 'page' });
      const head = await app.call('/pages/1', { method: 'HEAD' });
      expect(head).toMatchObject({ status: 200, text: '', headers: { 'content-length': '4' } });
      expect(app.origin.loads).toBe(2);
    });

    it('come from one load for 100 concurrent misses', async () => {
      const app = await start({ spillway: onRedis(redis.url, { admission: false }) });
      const slow = latch<string>();
      app.origin.answer = () => slow.opened;
      const replies = Promise.all(times(100, 0).map(() => app.call('/pages/1')));
      await until(() => app.runtime.gate.inFlight === 100);
      slow.open('page');
      expect((await replies).map(({ text }) => text)).toEqual(times(100, 'page'));
      expect(app.origin.loads).toBe(1);
    });

    it('are not shared with those who waited, if they set a cookie', async () => {
      const app = await start({ spillway: onRedis(redis.url, { admission: false }) });
      const slow = latch();
      app.origin.answer = (req, res) => {
        res.header('set-cookie', `n=${req.headers['x-n']}`);
        return slow.opened.then(() => req.headers['x-n']);
      };
      const replies = Promise.all(
        ['a', 'b', 'c'].map((n) => app.call('/pages/1', { headers: { 'x-n': n } })),
      );
      await until(() => app.runtime.gate.inFlight === 3);
      slow.open();
      expect((await replies).map(({ text }) => text)).toEqual(['a', 'b', 'c']);
    });

    it.each([
      ['a session', 'public', 1],
      ['a session', 'user', 2],
      ['no session', 'public', 2],
    ])(
      'that come after the timeout, with %s and the scope %s, leave load %d to answer',
      async (session, scope, load) => {
        const signIn = {
          canActivate: (context: any) => Boolean((context.getArgByIndex(0).user = { id: 1 })),
        };
        const app = await startPages(adapter, {
          cache: { scope, ttl: undefined, timeout: '20ms' },
          decorators: [UseGuards(signIn)],
        });
        await app.call('/pages/1');
        const slow = latch();
        app.origin.answer = async (req) => {
          if (session === 'a session') req.session = {};
          await slow.opened;
          return { load: 2 };
        };
        expect((await app.call('/pages/1')).rung).toBe('stale');
        slow.open();
        // One turn for the handler, and one for its answer to be stored.
        for (const _ of times(2, 0)) await new Promise(setImmediate);
        app.origin.answer = fails;
        expect((await app.call('/pages/1')).json).toEqual({ load });
      },
    );

    it('still reach those who wait when the client that began the load leaves', async () => {
      const app = await start();
      const slow = latch<string>();
      app.origin.answer = () => slow.opened;
      const leaving = new AbortController();
      const left = app.call('/pages/1', { signal: leaving.signal }).catch(() => {});
      await until(() => app.origin.loads === 1);
      leaving.abort();
      await left;
      await until(() => app.runtime.gate.inFlight === 0);
      const waiting = app.call('/pages/1');
      await until(() => app.runtime.gate.inFlight === 1);
      slow.open('page');
      expect([(await waiting).text, app.origin.loads]).toEqual(['page', 1]);
    });

    describe.each([
      ['without', false],
      ['with', true],
    ])('%s compression', (_, compressed) => {
      const compress = (nest: any) =>
        adapter === 'express' ? nest.use(compression()) : nest.register(fastifyCompress);
      const gzip = { headers: { 'accept-encoding': 'gzip' } };
      const textOf = ({ headers, bytes }: Reply) =>
        String(headers['content-encoding'] ? gunzipSync(bytes) : bytes);
      const [OLD, NEW] = ['old', 'new'].map((word) => word.repeat(1000));
      const startWithOld = async (cache: PageSpec['cache']) => {
        const app = await start({ cache, setUp: compressed ? compress : undefined });
        app.origin.answer = () => OLD;
        await app.statuses(2, '/pages/1', gzip);
        return app;
      };

      it('are encoded for each caller', async () => {
        const app = await startWithOld({});
        const hit = await app.call('/pages/1', gzip);
        expect([textOf(hit), hit.headers['content-encoding']]).toEqual([
          OLD,
          compressed ? 'gzip' : undefined,
        ]);
        expect([(await app.call('/pages/1')).text, app.origin.loads]).toEqual([OLD, 1]);
      });

      it('stand in for a slow load, which is stored when it ends', async () => {
        const app = await startWithOld({ ...FALLBACK_ONLY, timeout: '30ms' });
        const slow = latch();
        app.origin.answer = (_req, res) => slow.opened.then(() => (res.header('x-late', '1'), NEW));
        const late = await app.call('/pages/1', gzip);
        expect([late.status, late.rung, textOf(late)]).toEqual([200, 'stale', OLD]);
        slow.open();
        await new Promise(setImmediate);
        expect(app.logs.join()).not.toMatch(/error|headers|already/i);
        app.origin.answer = fails;
        await until(async () => textOf(await app.call('/pages/1', gzip)) === NEW);
      });

      it('stand in for a slow load that then fails', async () => {
        const app = await startWithOld({ ...FALLBACK_ONLY, timeout: '30ms' });
        const slow = latch();
        app.origin.answer = () => slow.opened.then(fails);
        expect(textOf(await app.call('/pages/1', gzip))).toBe(OLD);
        slow.open();
        expect(textOf(await app.call('/pages/1', gzip))).toBe(OLD);
      });
    });
  });
});
