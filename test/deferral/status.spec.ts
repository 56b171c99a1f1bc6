import fc from 'fast-check';
import { preferredWaitSeconds } from '../../libs/nest/rungs/status-endpoint.js';
import { ADAPTERS, latch, onRedis } from '../support/app.js';
import { describeWithRedis } from '../support/redis.js';
import { suiteRedis } from '../support/suite-redis.js';
import { until } from '../support/until.js';
import { deploy, queueKeys, startOrders, startSpent, WITH_AOF } from './order-app.js';

const DELETE = { method: 'DELETE' };

describeWithRedis('the status URL', () => {
  const redis = suiteRedis(WITH_AOF);

  describe.each(ADAPTERS)('on %s', (adapter) => {
    /** One queued order, on an instance that will run it with `answer` as the handler. */
    async function startRunning(answer: (req: any, res: any) => unknown, defer = {}) {
      const spillway = onRedis(redis.url, { defer });
      const old = await startSpent(adapter, { spillway });
      const accepted = await old.order('second');
      await old.runtime.deferral!.pause();
      const app = await deploy(old, adapter, { spillway });
      app.handler.answer = answer;
      await app.runtime.deferral!.resume();
      return { app, spillway, accepted, location: accepted.headers.location! };
    }

    it('says running, refuses to cancel then, and holds a Prefer: wait on any instance', async () => {
      const slow = latch<string>();
      const { app, spillway, location } = await startRunning(() => slow.opened);
      await until(() => app.ran.length === 1);
      const other = await startOrders(adapter, { spillway });
      const running = { json: { state: 'running' }, headers: { 'retry-after': '1' } };
      expect(await other.call(location)).toMatchObject({ status: 200, ...running });
      expect(await other.call(location, DELETE)).toMatchObject({ status: 409, ...running });

      const waiting = other.call(location, { headers: { prefer: 'wait=100' } });
      await until(() => other.runtime.gate.inFlight === 1);
      slow.open('placed');
      const { json, headers } = await waiting;
      expect([json.response.body, headers['preference-applied']]).toEqual(['placed', 'wait=30']);
      expect([headers['retry-after'], headers['cache-control']]).toEqual([undefined, 'no-store']);
    });

    it('cancels a waiting request, which then never runs', async () => {
      const spillway = onRedis(redis.url);
      const old = await startSpent(adapter, { spillway });
      const [cancelled, kept] = [await old.order('cancelled'), await old.order('kept')];
      for (let time = 0; time < 2; time++) {
        const reply = await old.call(cancelled.headers.location!, DELETE);
        expect(reply).toMatchObject({ status: 200, json: { state: 'cancelled' } });
      }
      expect((await old.status(kept)).position).toBe(1);
      const app = await deploy(old, adapter, { spillway });
      await app.ended(kept);
      expect(app.ran).toEqual(['kept']);
    });

    it('lies under the global prefix, and knows no other token or method', async () => {
      const setUp = (nest: any) => nest.setGlobalPrefix('api');
      const app = await startOrders(adapter, { spillway: onRedis(redis.url), setUp });
      const order = { body: {}, headers: { authorization: 'User alice' } };
      await app.call('/api/orders', order);
      const { location } = (await app.call('/api/orders', order)).headers;
      expect(location).toMatch(/^\/api\/spillway\/jobs\/[\w-]{32}$/);
      expect((await app.call(location!)).json.state).toBe('queued');
      expect((await app.call(location!, { method: 'PUT' })).status).toBe(405);
      for (const token of ['a'.repeat(32), '%00', ''])
        expect((await app.call(`/api/spillway/jobs/${token}`)).status).toBe(404);
    });

    it('says when a result was too large to keep', async () => {
      const { app, accepted } = await startRunning(() => 'x'.repeat(101), { maxBodyBytes: 100 });
      expect((await app.ended(accepted)).response).toMatchObject({
        status: 201,
        bodyOmitted: true,
        body: '',
      });
    });

    it('is gone after keepResults, with all that the request took in Redis', async () => {
      const { app, spillway, location } = await startRunning(() => 'placed', { keepResults: '100ms' });
      await until(async () => (await app.call(location)).status === 404);
      expect(app.ran).toEqual(['second']);
      await until(async () => (await app.runtime.deferral!.stats()).bytes === 0);
      const left = await redis.client.keys(`${queueKeys(spillway)}:*`);
      expect(
        left.filter((key) => /:j[\w-]{22}|:(lane:.*|owed|permits|callers|arrivals|watched|kept)$/.test(key)),
      ).toEqual([]);
    });
  });
});

describe('Prefer', () => {
  it.each([
    ['wait=5', 5],
    ['respond-async, WAIT = "7"; x', 7],
    ['wait=99999999999999999999999', 30],
    ['wait=-1', 0],
    ['wait=1.5', 0],
    ['nowait=5', 0],
    [undefined, 0],
  ])('%s waits %i s', (header, seconds) => expect(preferredWaitSeconds(header)).toBe(seconds));

  it('is a whole number of seconds within the bound, whatever it holds', () => {
    const piece = fc.oneof(
      fc.constantFrom('wait', '=', ',', ';', '"', ' '.repeat(400), '7', '9'.repeat(400)),
      fc.string(),
    );
    const property = fc.property(fc.array(piece, { maxLength: 40 }), (pieces) => {
      const seconds = preferredWaitSeconds(pieces.join(''));
      return Number.isInteger(seconds) && seconds >= 0 && seconds <= 30;
    });
    fc.assert(property, { seed: 5, numRuns: 2000 });
  });
});
