import { orderRequest, startOrderFleet, type OrderFleet } from '../chaos/order-fleet.js';
import { startPages } from '../cache/page-app.js';
import { keyed, startOrders, startSpent, WITH_AOF, type OrderApp } from '../deferral/order-app.js';
import { ADAPTERS, onRedis, startApp } from '../support/app.js';
import { cableTo } from '../support/cable.js';
import { describeWithRedis, startCluster, startSentinel } from '../support/redis.js';
import { suiteRedis } from '../support/suite-redis.js';
import { until } from '../support/until.js';

const PATIENT = { timeoutMs: 30_000, intervalMs: 50 };

describeWithRedis('a SIGKILL in the middle of a run', () => {
  const redis = suiteRedis({ durable: true });
  let fleet: OrderFleet;
  afterEach(() => fleet.stop());

  /** Kills the instance at `victim` while it runs a deferred order, and leaves the other alive. */
  async function killMidRun(victim: number, idempotent: boolean, workMs: number) {
    fleet = await startOrderFleet(2, { rate: '1/2s', idempotent, spillway: onRedis(redis.url) });
    const other = 1 - victim;
    await fleet.end(other, 'stop');
    await fleet.call('/orders', orderRequest('first', 0));
    const accepted = await fleet.call('/orders', orderRequest('cut off', workMs, 'key'));
    await until(() => fleet.runs().has('cut off'));
    await fleet.end(victim, 'kill');
    const killedAt = Date.now();
    await fleet.relaunch(other);
    const becomes = (state: string) =>
      until(async () => (await fleet.call(accepted.headers.get('location')!)).json.state === state, PATIENT);
    return { becomes, killedAt };
  }

  it('is interrupted within 15 s, and runs again neither by itself nor for its key', async () => {
    const { becomes, killedAt } = await killMidRun(0, false, 60_000);
    await becomes('interrupted');
    expect(Date.now() - killedAt).toBeLessThan(15_000);
    const repeat = await fleet.call('/orders', orderRequest('cut off', 60_000, 'key'));
    expect(repeat).toMatchObject({ status: 202, json: { state: 'interrupted' } });
    await until(async () => (await redis.client.keys('*:requests:j*')).length === 0, PATIENT);
    expect(fleet.runs().get('cut off')).toBe(1);
  });

  it('runs again on an idempotent route', async () => {
    const { becomes } = await killMidRun(1, true, 3000);
    await becomes('done');
    expect(fleet.runs().get('cut off')).toBe(2);
  });
});

describeWithRedis('connections that die without a word', () => {
  const redis = suiteRedis(WITH_AOF);

  it('are replaced, so that the queue drains and the fleet is heard again', async () => {
    const cable = await cableTo(redis);
    const spillway = onRedis(cable.url);
    const app = await startSpent('express', { spillway, limits: { total: '1/2s' } });
    await app.ended(await app.order('before'));
    const other = await startApp('fastify', { spillway: { ...spillway, redis: redis.url } });
    let heard = false;
    app.runtime.fleet.on('test', () => (heard = true));

    cable.silence();
    await until(() => (other.runtime.fleet.publish('test'), heard), PATIENT);
    const deferred = async () => {
      const reply = await app.order('after');
      return reply.status === 202 && reply;
    };
    expect((await app.ended(await until(deferred, PATIENT), PATIENT.timeoutMs)).state).toBe('done');
  });
});

describeWithRedis('the rungs', () => {
  const limits = { total: '2/s' };

  /** Places orders with keys, each until it is taken, and returns those that were deferred. */
  async function place(app: OrderApp, names: string[]) {
    const deferred = [];
    for (const name of names) {
      const taken = async () => {
        const reply = await app.order(name, keyed(name));
        return reply.status < 300 && reply;
      };
      const reply = await until(taken, PATIENT);
      if (reply.status === 202) deferred.push(reply);
    }
    expect(deferred.length).toBeGreaterThan(0);
    return deferred;
  }

  async function expectInvalidation(spillway: object) {
    const [one, other] = [
      await startPages('express', { spillway }),
      await startPages('fastify', { spillway }),
    ];
    await one.statuses(2, '/pages/1');
    expect((await other.call('/pages/1')).headers.age).toBeDefined();
    await one.cache.invalidate('/pages/1');
    expect((await other.call('/pages/1')).headers.age).toBeUndefined();
  }

  it('work on a Cluster', async () => {
    const cluster = await startCluster(WITH_AOF);
    try {
      for (const adapter of ADAPTERS) {
        const app = await startOrders(adapter, { spillway: onRedis(cluster.target), limits });
        for (const reply of await place(app, 'abcde'.split('')))
          expect((await app.ended(reply)).state).toBe('done');
        expect(app.ran.toSorted()).toEqual('abcde'.split(''));
        await app.close();
      }
      await expectInvalidation(onRedis(cluster.target));
    } finally {
      await cluster.stop();
    }
  });

  it('keep every 202 when Sentinel replaces a dead master', async () => {
    const sentinel = await startSentinel(WITH_AOF);
    try {
      const spillway = onRedis(sentinel.target);
      const app = await startOrders('express', { spillway, limits });
      await app.runtime.deferral!.pause();
      const before = await place(app, 'abcdef'.split(''));
      await sentinel.killMaster();
      await until(() => app.runtime.deferral!.resume().then(() => true), PATIENT);
      const after = await place(app, 'ghij'.split(''));
      for (const reply of [...before, ...after]) expect((await app.ended(reply)).state).toBe('done');
      expect(app.ran.toSorted()).toEqual('abcdefghij'.split(''));
      await expectInvalidation(onRedis(sentinel.target));
    } finally {
      await sentinel.stop();
    }
  });
});
