import { createLimiter } from 'nestjs-spillway/core';
import { freePort } from '../../scripts/process.mjs';
import { keyed, queueKeys, startOrders, startSpent, WITH_AOF } from '../deferral/order-app.js';
import { onRedis } from '../support/app.js';
import { startCluster, startRedis } from '../support/redis.js';
import { suiteRedis } from '../support/suite-redis.js';
import { until } from '../support/until.js';

const PATIENT = { timeoutMs: 30_000, intervalMs: 50 };

const limits = suiteRedis();
let cluster: Awaited<ReturnType<typeof startCluster>>;
beforeAll(
  async () =>
    void (cluster = await startCluster({ args: [...WITH_AOF.args, '--repl-diskless-sync-delay', 0] })),
);
afterAll(() => cluster.stop());

const queueOnCluster = () => onRedis(limits.url, { defer: { redis: cluster.target } });

async function ownerOf(spillway: object) {
  const [{ client }] = cluster.servers;
  const slot = await client.cluster('KEYSLOT', queueKeys(spillway));
  const [, , [, port]] = (await client.cluster('SLOTS')).find(
    ([first, last]) => first <= slot && slot <= last,
  )!;
  return { slot, owner: cluster.servers.find((server) => server.port === port)! };
}

/** Moves the queue's slot, except for its records. The returned function moves the rest. */
async function halfMove(spillway: object) {
  const { slot, owner } = await ownerOf(spillway);
  const heir = cluster.servers.find((server) => server !== owner)!;
  const [ownerId, heirId] = await Promise.all([owner, heir].map(({ client }) => client.cluster('MYID')));
  await heir.client.cluster('SETSLOT', slot, 'IMPORTING', ownerId);
  await owner.client.cluster('SETSLOT', slot, 'MIGRATING', heirId);
  const move = async (wanted: RegExp) => {
    const keys = (await owner.client.cluster('GETKEYSINSLOT', slot, 1000)).filter((key) => wanted.test(key));
    await owner.client.call('MIGRATE', '127.0.0.1', heir.port, '', 0, 5000, 'REPLACE', 'KEYS', ...keys);
  };
  await move(/^(?!.*:r:)/);
  return async () => {
    await move(/./);
    for (const { client } of [heir, ...cluster.servers])
      await client.cluster('SETSLOT', slot, 'NODE', heirId);
  };
}

describe("while the queue's slot is being moved", () => {
  it('an Idempotency-Key does not run again', async () => {
    const spillway = queueOnCluster();
    const app = await startOrders('express', { spillway, limits: { total: '100/s' } });
    const pay = () => app.order('pay', keyed('once'));
    await pay();
    await until(async () => (await pay()).headers['idempotent-replayed']);
    const finishMove = await halfMove(spillway);
    expect((await pay()).status).toBe(503);
    await finishMove();
    await until(async () => (await pay()).headers['idempotent-replayed'], PATIENT);
    expect(app.ran).toEqual(['pay']);
  });

  it('a 202 is not lost', async () => {
    const spillway = queueOnCluster();
    const app = await startSpent('fastify', { spillway, limits: { total: '1/3s' } });
    const accepted = await app.order('second');
    const finishMove = await halfMove(spillway);
    expect([accepted.status, (await app.call(accepted.headers.location!)).status]).toEqual([202, 503]);
    await finishMove();
    expect([(await app.ended(accepted, PATIENT.timeoutMs)).state, app.ran]).toEqual(['done', ['second']]);
  });
});

it('accepts again after losing its connection while it waits for a replica', async () => {
  const spillway = queueOnCluster();
  const { owner } = await ownerOf(spillway);
  const replica = await startRedis({
    args: ['--cluster-enabled', 'yes', '--cluster-port', await freePort()],
  });
  try {
    await replica.client.call('cluster', 'meet', '127.0.0.1', owner.port, owner.busPort);
    const ownerId = await owner.client.cluster('MYID');
    await until(() => replica.client.call('cluster', 'replicate', ownerId), PATIENT);
    await until(async () => (await owner.client.info('replication')).includes('state=online'), PATIENT);
    const app = await startSpent('express', { spillway, defer: { maxWait: '7d' } });
    const accepts = async () => (await app.order('held by both')).status === 202;
    await until(accepts);

    replica.freeze();
    const orders = Promise.all(['a', 'b', 'c'].map((name) => app.order(name)));
    await until(async () => /cmd=wait/.test(String(await owner.client.client('LIST'))));
    await owner.client.call('client', 'kill', 'type', 'normal');
    expect((await orders).map(({ rung }) => rung)).toEqual(['refused', 'refused', 'refused']);
    replica.thaw();
    await until(accepts, PATIENT);
  } finally {
    replica.thaw();
    await replica.stop();
  }
});

it('replaces a connection that has gone silent', async () => {
  const limiter = createLimiter({ redis: cluster.target, namespace: 'silent', deadline: '1s' });
  const states: boolean[] = [];
  limiter.events.on('redis', ({ up }) => states.push(up));
  try {
    await until(() => states.at(-1));
    (limiter as any).engine.shared.link.client.nodes('master')[0].stream.write = () => true;
    await until(() => states.at(-1) === false);
    await until(() => states.at(-1), PATIENT);
    expect((await limiter.consume('alice', '2/min')).remaining).toBe(1);
  } finally {
    await limiter.close();
  }
});
