import { createHash } from 'node:crypto';
import { BadRequestException, ForbiddenException } from '@nestjs/common';
import { ADAPTERS, onRedis, type Call } from '../support/app.js';
import { as, AuthGuard } from '../support/auth.js';
import { describeWithRedis } from '../support/redis.js';
import { suiteRedis } from '../support/suite-redis.js';
import { deploy, startSpent, WITH_AOF, type OrderSpec } from './order-app.js';

const sha = (bytes: Buffer | string) => createHash('sha256').update(bytes).digest('hex');

describeWithRedis('a deferred request', () => {
  const redis = suiteRedis(WITH_AOF);

  describe.each(ADAPTERS)('on %s', (adapter) => {
    /** Queues `call`, and runs it on the next deploy with `answer` as the handler. */
    async function replay(call: Call, answer: (req: any, res: any) => unknown, more: OrderSpec = {}) {
      const spec = { spillway: onRedis(redis.url), ...more };
      const old = await startSpent(adapter, spec);
      const accepted = await old.order('second', call);
      expect(accepted).toMatchObject({ status: 202, rung: 'deferred' });
      await old.runtime.deferral!.pause();
      const app = await deploy(old, adapter, spec);
      app.handler.answer = answer;
      await app.runtime.deferral!.resume();
      return (await app.ended(accepted)).response;
    }

    it('runs after a deploy with its address, user, headers and body, and its cookie is not kept', async () => {
      const call = { ...as('bob', { 'x-own': 'kept' }), from: '203.0.113.9' };
      const response = await replay(call, ({ ip, user, headers, body }, res) => {
        res.header('set-cookie', 'session=1').header('location', '/orders/7');
        return [ip, user.id, headers.host, headers['x-own'], body];
      });
      expect(response).toMatchObject({ status: 201, encoding: 'json', headers: { location: '/orders/7' } });
      expect(response.body).toEqual(['203.0.113.9', 'bob', 'app.test', 'kept', { name: 'second' }]);
      expect(response.headers).not.toHaveProperty('set-cookie');
    });

    it.each([
      ['a signed body', 'application/json', '{ "n" : 1.0,\n"é":12345678901234567890 }'],
      ['a form', 'application/x-www-form-urlencoded', 'a=1+2&a=%41'],
    ])('has the same bytes of %s', async (_, type, body) => {
      const call = { ...as('bob', { 'content-type': type }), body };
      const response = await replay(call, (req) => sha(req.rawBody), { nest: { rawBody: true } });
      expect(response).toMatchObject({ encoding: 'text', body: sha(body) });
    });

    it('has the same bytes of a chunked upload that no parser reads', async () => {
      const body = Buffer.from(Array.from({ length: 300_000 }, (_, at) => at % 251));
      const headers = { 'content-type': 'multipart/form-data; boundary=b', 'transfer-encoding': 'chunked' };
      const unread = (nest: any) =>
        nest
          .getHttpAdapter()
          .getInstance()
          .addContentTypeParser?.('multipart/form-data', async () => {});
      const read = async (req: any) => sha(Buffer.concat(await (req.raw ?? req).toArray()));
      expect((await replay({ ...as('bob', headers), body }, read, { setUp: unread })).body).toBe(sha(body));
    });

    it("is done with the app's own error", async () => {
      const response = await replay(as('bob'), () =>
        Promise.reject(new BadRequestException('no such thing')),
      );
      expect(response).toMatchObject({ status: 400, body: { message: 'no such thing' } });
    });

    it("is done with the guard's 403 if its user was revoked meanwhile", async () => {
      const spillway = onRedis(redis.url);
      const old = await startSpent(adapter, { spillway });
      const accepted = await old.order('second');
      const guard = { canActivate: () => Promise.reject(new ForbiddenException()) };
      const app = await deploy(old, adapter, { spillway, guard });
      expect(await app.ended(accepted)).toMatchObject({ state: 'done', response: { status: 403 } });
      expect(app.ran).toEqual([]);
    });

    it('is not queued if the guards reject it', async () => {
      const app = await startSpent(adapter, { spillway: onRedis(redis.url), guard: AuthGuard });
      expect([(await app.order('second', {})).status, await app.depth()]).toEqual([401, 0]);
    });

    it('leaves no token, cookie, body, result or status URL readable in Redis', async () => {
      const spillway = onRedis(redis.url);
      const old = await startSpent(adapter, { spillway });
      const headers = { cookie: 'private-cookie', 'idempotency-key': 'private-key' };
      const accepted = await old.order('private-body', as('private-user', headers));
      const readers = { string: ['get'], hash: ['hvals'], zset: ['zrange', 0, -1], list: ['lrange', 0, -1] };
      const everything = async () => {
        const texts = await redis.client.keys(`spillway:${spillway.namespace}:*`);
        for (const key of texts.slice()) {
          const [command, ...args] = readers[await redis.client.type(key)] ?? ['xrange', '-', '+'];
          const text = String(await redis.client.call(command, key, ...args));
          const decoded = (text.match(/[\w+/]{40,}/g) ?? []).map((run) => Buffer.from(run, 'base64'));
          texts.push(text, ...decoded.map(String));
        }
        return texts.join();
      };
      const secrets = new RegExp(`private-|${accepted.headers.location!.split('/').pop()}`);
      expect(await everything()).toContain('"sealed"');
      expect(await everything()).not.toMatch(secrets);
      const app = await deploy(old, adapter, { spillway });
      expect((await app.ended(accepted)).response.body).toEqual({ placed: 'private-body' });
      expect(await everything()).not.toMatch(secrets);
    });
  });
});
