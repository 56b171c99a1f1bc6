import { performance as nodePerformance } from 'node:perf_hooks';
import { setTimeout as sleep } from 'node:timers/promises';
import { ADAPTERS, latch, onRedis, type Reply } from '../support/app.js';
import { as } from '../support/auth.js';
import { describeWithRedis } from '../support/redis.js';
import { suiteRedis } from '../support/suite-redis.js';
import { until } from '../support/until.js';
import {
  deploy,
  idIn,
  queueKeys,
  startOrders,
  startSpent,
  WITH_AOF,
  type OrderApp,
  type OrderSpec,
} from './order-app.js';

const names = (count: number) => Array.from({ length: count }, (_, index) => `order ${index}`);

async function orderAll(app: OrderApp, all: string[]) {
  const replies: Reply[] = [];
  for (const name of all) replies.push(await app.order(name));
  return replies;
}

describeWithRedis('the backlog', () => {
  const redis = suiteRedis(WITH_AOF);

  describe.each(ADAPTERS)('on %s', (adapter) => {
    const start = (spec: OrderSpec) => startOrders(adapter, { spillway: onRedis(redis.url), ...spec });

    it('of 20 requests over 2/min is told to expect 2 a minute, and waits', async () => {
      const app = await start({ limits: { total: '2/min' } });
      const queued = (await orderAll(app, names(22))).slice(2);
      expect(queued.map(({ json }) => json.position)).toEqual(names(20).map((_, at) => at + 1));
      // The first runs in a minute, and from then on the estimate spreads each minute's two evenly.
      const halfMinutes = queued.map(({ json }) => Math.round(json.estimatedWaitMs / 30_000));
      expect(halfMinutes).toEqual(names(20).map((_, at) => at + 2));
      expect(Number(queued[0].headers['retry-after'])).toBeGreaterThan(50);
      expect(app.ran).toEqual(names(2));
    });

    it("and the limit's count stay as they are when this instance's clocks jump a minute ahead", async () => {
      const app = await startSpent(adapter, { spillway: onRedis(redis.url), limits: { total: '1/min' } });
      const accepted = await app.order('second');
      const clocks = [Date, nodePerformance].map((clock: any) => {
        const now = clock.now.bind(clock);
        return jest.spyOn(clock, 'now').mockImplementation(() => now() + 61_000);
      });
      try {
        await app.runtime.deferral!.resume();
        expect((await app.order('third')).json).toMatchObject({ state: 'queued', position: 2 });
        expect((await app.status(accepted)).estimatedWaitMs).toBeGreaterThan(30_000);
        expect(app.ran).toEqual([]);
        await app.close();
      } finally {
        for (const clock of clocks) clock.mockRestore();
      }
    });

    it("drains at the limit's pace, and newcomers do not overtake it", async () => {
      const app = await start({ limits: { total: '2/100ms' } });
      const began = performance.now();
      await orderAll(app, names(8));
      for (const name of names(12).slice(8)) await sleep(60).then(() => app.order(name));
      await until(() => app.ran.length === 12);
      expect(performance.now() - began).toBeGreaterThanOrEqual(495);
      // Of two that have their permits, a direct one may reach the handler first.
      const places = app.ran.map((name, place) => Math.abs(names(12).indexOf(name as string) - place));
      expect(Math.max(...places)).toBeLessThanOrEqual(2);
    });

    it('is handed to workers in arrival order when many are released at once, each charged once', async () => {
      const spillway = onRedis(redis.url);
      const old = await startSpent(adapter, { spillway });
      const queued = await orderAll(old, names(20));
      const app = await deploy(old, adapter, { spillway, limits: { total: '22/h' } });
      await until(() => app.ran.length === 20);
      // BullMQ's worker reads on two paths, so of two that it is handed together either may start first.
      const events = await redis.client.xrange(`${queueKeys(spillway)}:requests:events`, '-', '+');
      const handed = events.flatMap(([, [, event, , id]]) => (event === 'active' ? id : []));
      expect(handed).toEqual(queued.map(idIn));
      expect(app.ran.toSorted()).toEqual(names(20).toSorted());
      expect((await orderAll(app, names(2))).map(({ status }) => status)).toEqual([201, 202]);
    });

    it("of one user's own limit holds up no other user", async () => {
      const app = await start({ limits: { user: '1/h', total: '1/100ms' } });
      await orderAll(app, names(10));
      await Promise.all(['bob', 'carol'].map((user) => app.order(user, as(user))));
      await until(() => app.ran.length === 3);
      expect(app.ran.toSorted()).toEqual(['bob', 'carol', 'order 0']);
    });

    it('keeps to a concurrency limit', async () => {
      const app = await start({ limits: { total: { algorithm: 'concurrency', rate: 2 } } });
      const first = latch();
      let [running, most] = [0, 0];
      app.handler.answer = async () => {
        most = Math.max(most, ++running);
        await first.opened.then(() => sleep(10));
        running--;
      };
      const direct = Promise.all([app.order('a'), app.order('b')]);
      await until(() => running === 2);
      const queued = await orderAll(app, names(6));
      first.open();
      await Promise.all([direct, ...queued.map((reply) => app.ended(reply))]);
      expect([app.ran.length, most]).toEqual([8, 2]);
    });

    it('keeps to a leaky bucket', async () => {
      const app = await start({ limits: { total: { algorithm: 'leaky-bucket', rate: '20/s', burst: 2 } } });
      const began = performance.now();
      const replies = await Promise.all(names(8).map((name) => app.order(name)));
      expect(replies.map(({ status }) => status)).toContain(202);
      await until(() => app.ran.length === 8);
      expect(performance.now() - began).toBeGreaterThanOrEqual(7 * 50 - 5);
      expect(app.ran.toSorted()).toEqual(names(8));
    });

    it('is run by a drain-only instance, and never by a serve-only one', async () => {
      const spillway = onRedis(redis.url);
      const role = (role: 'serve' | 'drain') => ({
        spillway: { ...spillway, defer: { ...spillway.defer, role } },
        limits: { total: '1/h' },
      });
      const server = await startSpent(adapter, role('serve'));
      const accepted = await server.order('second');
      const drainer = await startOrders(adapter, role('drain'));
      expect((await drainer.order('third')).json.detail).toContain('only drains');
      await drainer.close();
      // Also shows that a raised limit is noticed long before the old one's next permit.
      const roomy = await startOrders(adapter, { ...role('drain'), limits: { total: '2/h' } });
      expect((await server.ended(accepted)).state).toBe('done');
      expect([server.ran, roomy.ran]).toEqual([[], ['second']]);
    });
  });
});
