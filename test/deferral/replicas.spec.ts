import { onRedis } from '../support/app.js';
import { describeWithRedis, startRedis, type TestRedis } from '../support/redis.js';
import { until } from '../support/until.js';
import { queueKeys, startOrders, startSpent, WITH_AOF, type OrderApp } from './order-app.js';

const REPLICATING = [...WITH_AOF.args, '--repl-diskless-sync-delay', 0];

describeWithRedis('a queue whose Redis has replicas', () => {
  const servers: TestRedis[] = [];
  const server = async (...args: (string | number)[]) =>
    servers[servers.push(await startRedis({ args: [...REPLICATING, ...args] })) - 1];
  afterAll(() => Promise.all(servers.map((one) => one.stop())));

  const online = (master: TestRedis, count: number) =>
    until(async () => (await master.client.info('replication')).split('state=online').length === count + 1);
  const accepts = (app: OrderApp) =>
    until(async () => {
      const reply = await app.order('held by all');
      return reply.status === 202 && reply;
    });
  const refuses = async (app: OrderApp) => expect((await app.order('held by some')).rung).toBe('refused');

  async function replicated(count: number, defer = {}, masterArgs: string[] = []) {
    const [limits, master] = [await server(), await server(...masterArgs)];
    const replicas: TestRedis[] = [];
    while (replicas.length < count) replicas.push(await server('--replicaof', '127.0.0.1', master.port));
    await online(master, count);
    const spillway = onRedis(limits.url, { defer: { redis: master.url, ...defer } });
    const app = await startSpent('express', { spillway, defer: { maxWait: '365d' } });
    await accepts(app);
    /** Another instance of the same app, with its queue on `redis`. */
    const join = (redis: TestRedis) =>
      startOrders('fastify', {
        spillway: { ...spillway, defer: { ...spillway.defer, redis: redis.url } },
        defer: { maxWait: '365d' },
      });
    const meta = `${queueKeys(spillway)}:meta`;
    const missedForLong = async (meanwhile?: () => Promise<unknown>) => {
      await until(() => master.client.hget(meta, 'missedAt'));
      await meanwhile?.();
      await master.client.hincrby(meta, 'missedAt', -15_000);
    };
    return { master, replicas, app, join, missedForLong };
  }

  it('refuses what a replica does not confirm, and says why, also once the master has restarted', async () => {
    const { master, replicas, app } = await replicated(1);
    replicas[0].freeze();
    expect((await app.order('held by one')).json.detail).toContain('replica');
    expect(app.logs.join()).toContain('defer.waitForReplicas');
    await master.restart();
    await until(() => app.runtime.redisUp.get('queue'));
    await refuses(app);
    await until(async () => (await app.order('held by one')).json.detail.includes('replica'));
    replicas[0].thaw();
    await accepts(app);
  });

  it('refuses on an instance that starts after the replica has left', async () => {
    const { master, replicas, join } = await replicated(1);
    await replicas[0].client.replicaof('NO', 'ONE');
    await online(master, 0);
    await refuses(await join(master));
  });

  it('refuses after the master has restarted, however long the replica was missed before', async () => {
    const { master, replicas, app, join, missedForLong } = await replicated(1);
    await replicas[0].kill();
    await missedForLong(() => app.close());
    await master.restart();
    await refuses(await join(master));
  });

  it('does not take a master that has restarted from its RDB file for a promoted replica', async () => {
    const { master, replicas, app, join } = await replicated(1, { acceptVolatileRedis: true }, [
      '--appendonly',
      'no',
    ]);
    await app.close();
    await until(() => master.client.save());
    await replicas[0].kill();
    await master.restart();
    await refuses(await join(master));
  });

  it('shows a request as cancelled only once the replica knows', async () => {
    const { master, replicas, app, join } = await replicated(1);
    const other = await join(master);
    const url = (await accepts(app)).headers.location!;
    replicas[0].freeze();
    const statuses = [];
    for (const [one, method] of [
      [app, 'DELETE'],
      [other, 'DELETE'],
      [other, 'GET'],
    ] as const)
      statuses.push((await one.call(url, { method })).status);
    expect(statuses).toEqual([503, 503, 503]);
    replicas[0].thaw();
    await until(async () => (await other.call(url)).json.state === 'cancelled');
  });

  it('refuses when one of two replicas is promoted, though the other still follows', async () => {
    const { replicas, app } = await replicated(2);
    await replicas[0].client.replicaof('NO', 'ONE');
    await refuses(app);
  });

  it('waits for no more replicas than it is told to', async () => {
    const { replicas, app } = await replicated(2, { waitForReplicas: 1 });
    replicas[0].freeze();
    await accepts(app);
    replicas[1].freeze();
    await refuses(app);
  });

  it('goes on without a replica that has been missed for 15 s', async () => {
    const { replicas, app, missedForLong } = await replicated(1);
    await replicas[0].kill();
    await refuses(app);
    await missedForLong();
    await accepts(app);
  });

  it('accepts at once on a promoted replica, and waits from the moment that another follows it', async () => {
    const { master, replicas, app, join } = await replicated(1);
    const [heir] = replicas;
    await app.close();
    await heir.client.replicaof('NO', 'ONE');
    const late = await join(heir);
    expect((await late.order('held by one')).status).toBe(202);
    await master.client.replicaof('127.0.0.1', heir.port);
    await online(heir, 1);
    master.freeze();
    await refuses(late);
  });
});
