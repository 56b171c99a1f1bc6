import { setTimeout as sleep } from 'node:timers/promises';
import { Job, Worker } from 'bullmq';
import { latch, onRedis, type Reply } from '../support/app.js';
import { describeWithRedis } from '../support/redis.js';
import { suiteRedis } from '../support/suite-redis.js';
import { until } from '../support/until.js';
import { deploy, idIn, queueKeys, startSpent, WITH_AOF } from './order-app.js';

describeWithRedis('a request that meets a fault after its 202', () => {
  const redis = suiteRedis(WITH_AOF);
  const takesWrites = (yes: boolean) => redis.client.config('SET', 'min-replicas-to-write', yes ? 0 : 1);
  afterEach(async () => {
    jest.restoreAllMocks();
    await takesWrites(true);
  });

  /** Changes a stored record, as time or a crash would. */
  async function rewrite(spillway: object, accepted: Reply, change: object) {
    const key = `${queueKeys(spillway)}:r:${idIn(accepted)}`;
    const record = JSON.parse((await redis.client.hget(key, 'record'))!);
    await redis.client.hset(key, 'record', JSON.stringify({ ...record, ...change }));
  }

  it('is kept when Redis refuses to park it again', async () => {
    const spillway = onRedis(redis.url);
    const old = await startSpent('express', { spillway });
    const accepted = await old.order('second');
    const moveToDelayed = Reflect.get(Job.prototype, 'moveToDelayed');
    const refused = latch();
    jest.spyOn(Job.prototype, 'moveToDelayed').mockImplementationOnce(async function (this: Job, ...args) {
      await takesWrites(false);
      await moveToDelayed.apply(this, args).finally(() => takesWrites(true).then(() => refused.open()));
    });
    // BullMQ delivers it before its turn, as it does a stalled job.
    await (old.runtime.deferral as any).store.jobs.getBackend().promote(idIn(accepted));
    await refused.opened;
    await old.status(accepted);
    // Spares the wait for BullMQ's lock to lapse.
    await redis.client.del(`${queueKeys(spillway)}:requests:${idIn(accepted)}:lock`);
    const app = await deploy(old, 'express', { spillway });
    expect([(await app.ended(accepted)).state, app.ran]).toEqual(['done', ['second']]);
  });

  it('is not asked for without pause while Redis takes no writes', async () => {
    const spillway = onRedis(redis.url);
    const old = await startSpent('express', { spillway });
    const accepted = await old.order('second');
    const { moveToActive } = Worker.prototype as any;
    const asks = jest.spyOn(Worker.prototype as any, 'moveToActive');
    asks.mockImplementationOnce(async function (this: Worker, ...args) {
      await takesWrites(false);
      return moveToActive.apply(this, args);
    });
    const app = await deploy(old, 'express', { spillway });
    await until(() => asks.mock.calls.length > 1);
    const startedAt = Date.now();
    await sleep(300);
    expect(asks.mock.calls.length).toBeLessThan(5 + (Date.now() - startedAt) / 100);
    await takesWrites(true);
    expect((await app.ended(accepted)).state).toBe('done');
  });

  it('is not taken for interrupted when its lease ran out while Redis was away', async () => {
    const spillway = onRedis(redis.url);
    const app = await startSpent('express', { spillway, limits: { total: '1/s' } });
    const work = latch();
    app.handler.answer = () => work.opened;
    const accepted = await app.order('second');
    await until(() => app.ran.length === 1);
    await rewrite(spillway, accepted, { leaseUntil: Date.now() - 60_000 });
    expect((await app.status(accepted)).state).toBe('running');
    work.open();
    expect((await app.ended(accepted)).state).toBe('done');
  });

  it.each([
    ['expires', { deadline: 0 }, 'GET', 200],
    ['is cancelled', {}, 'DELETE', 409],
  ])('is interrupted if it has run before and then %s', async (_, change, method, status) => {
    const spillway = onRedis(redis.url);
    const app = await startSpent('express', { spillway, defer: { idempotent: true } });
    const accepted = await app.order('second');
    await rewrite(spillway, accepted, { runs: 1, ...change });
    expect(await app.call(accepted.headers.location!, { method })).toMatchObject({
      status,
      json: { state: 'interrupted' },
    });
  });
});
