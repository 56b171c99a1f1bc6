import fc from 'fast-check';
import { Sealer } from '../../libs/core/deferral/sealer.js';
import { openMessage, sealMessage } from '../../libs/core/deferral/stored.js';
import { ADAPTERS, onRedis, SECRET } from '../support/app.js';
import { describeWithRedis } from '../support/redis.js';
import { suiteRedis } from '../support/suite-redis.js';
import { until } from '../support/until.js';
import { deploy, idIn, queueKeys, startOrders, startSpent, WITH_AOF } from './order-app.js';

const NEWER = 'a newer secret for the tests';

describeWithRedis('a request queued before a deploy', () => {
  const redis = suiteRedis(WITH_AOF);

  async function queueOne(adapter: (typeof ADAPTERS)[number]) {
    const spillway = onRedis(redis.url);
    const old = await startSpent(adapter, { spillway });
    const accepted = await old.order('second');
    const withSecret = (secret: string[]) => ({
      spillway: { ...spillway, defer: { ...spillway.defer, secret } },
    });
    return { spillway, old, accepted, withSecret };
  }

  async function edit(spillway: object, accepted: Reply, change: (record: any) => object) {
    const key = `${queueKeys(spillway)}:r:${idIn(accepted)}`;
    const record = JSON.parse((await redis.client.hget(key, 'record'))!);
    await redis.client.hset(key, 'record', JSON.stringify({ ...record, ...change(record) }));
  }

  it.each(ADAPTERS)('opens with an older secret of the list, on %s', async (adapter) => {
    const { old, accepted, withSecret } = await queueOne(adapter);
    const app = await deploy(old, adapter, withSecret([NEWER, SECRET]));
    expect((await app.ended(accepted)).state).toBe('done');
    const behind = await startOrders(adapter, withSecret([SECRET]));
    const unread = await behind.call(accepted.headers.location!);
    expect([unread.status, unread.json.detail]).toEqual([503, expect.stringContaining('lacks the secret')]);
  });

  it.each([
    ['secret', 'express'],
    ['route', 'fastify'],
  ] as const)('says that its %s is unknown, and waits for an instance that has it', async (lack, adapter) => {
    const { spillway, old, accepted, withSecret } = await queueOne(adapter);
    const lacking = await deploy(
      old,
      adapter,
      lack === 'secret' ? withSecret([NEWER]) : { spillway, path: 'new' },
    );
    await until(async () => (await lacking.status(accepted)).reason?.includes(lack));
    expect((await lacking.order('newcomer')).status).toBe(201);
    const able = await deploy(lacking, adapter, { spillway });
    expect((await able.ended(accepted)).state).toBe('done');
    expect([lacking.ran, able.ran]).toEqual([['newcomer'], ['second']]);
  });

  it('in an unknown format expires with that as its reason', async () => {
    const { spillway, old, accepted } = await queueOne('express');
    await old.close();
    await edit(spillway, accepted, ({ ticket }) => ({
      ticket: ticket.replace('"version":1', '"version":2'),
    }));
    const app = await deploy(old, 'express', { spillway });
    await until(async () => (await app.status(accepted)).reason);
    await app.runtime.deferral!.pause();
    await until(async () => {
      await edit(spillway, accepted, () => ({ deadline: 0 }));
      return (await app.status(accepted)).state === 'expired';
    });
    expect([(await app.status(accepted)).reason, app.ran]).toEqual([expect.stringContaining('format'), []]);
  });

  it('that is damaged in Redis says so, and holds up no other', async () => {
    const spillway = onRedis(redis.url);
    const old = await startSpent('express', { spillway, defer: { maxWait: '7d' } });
    const prefix = queueKeys(spillway);
    const cut = (text: string | null, part: number) => text!.slice(0, Math.floor(text!.length * part));
    const damages = {
      ticket: (reply: Reply, part: number) =>
        edit(spillway, reply, ({ ticket }) => ({ ticket: cut(ticket, part) })),
      async record(reply: Reply, part: number) {
        const key = `${prefix}:r:${idIn(reply)}`;
        await redis.client.hset(key, 'record', cut(await redis.client.hget(key, 'record'), part));
      },
      async request(reply: Reply, part: number) {
        const key = `${prefix}:requests:${idIn(reply)}`;
        const { sealed } = JSON.parse((await redis.client.hget(key, 'data'))!);
        await redis.client.hset(key, 'data', JSON.stringify({ sealed: cut(sealed, part) }));
      },
      job: (reply: Reply) => old.runtime.deferral!['store'].jobs.remove(idIn(reply)),
    };
    const kind = fc.constantFrom(...(Object.keys(damages) as (keyof typeof damages)[]));
    const cases = fc.sample(fc.tuple(kind, fc.integer({ min: 5, max: 95 })), { seed: 5, numRuns: 24 });
    await old.runtime.deferral!.pause();
    await old.order('head');
    const replies: Reply[] = [];
    for (const [name, percent] of cases) {
      replies.push(await old.order('damaged'));
      await damages[name](replies.at(-1)!, percent / 100);
    }
    const last = await old.order('whole');

    const app = await deploy(old, 'express', { spillway });
    await app.runtime.deferral!.resume();
    await app.ended(last);
    const said = { ticket: 'format', record: 'no such request', request: 'damaged', job: 'lost' };
    for (const [index, [name]] of cases.entries())
      await until(async () => (await app.call(replies[index].headers.location!)).text.includes(said[name]));
    expect(app.ran).toEqual(['head', 'whole']);
  });
});

describe('a sealed record', () => {
  const sealer = new Sealer([SECRET], 'shop');
  const result = { status: 201, headers: {}, body: Buffer.from('line\nand line') };
  const sealed = sealMessage(sealer, 'result', 'j1', result);

  it('opens only in its own place and namespace', () => {
    expect(openMessage(sealer, 'result', 'j1', sealed)?.body).toEqual(result.body);
    expect(openMessage(sealer, 'result', 'j2', sealed)).toBeUndefined();
    expect(openMessage(sealer, 'request', 'j1', sealed)).toBeUndefined();
    expect(openMessage(new Sealer([SECRET], 'other'), 'result', 'j1', sealed)).toBeUndefined();
  });

  it('gives nothing after any change', () => {
    const at = fc.nat(sealed.length - 1);
    const changed = fc.oneof(
      fc
        .tuple(at, fc.integer({ min: 1, max: 255 }))
        .map(([place, bits]) => sealed.map((byte, n) => (n === place ? byte ^ bits : byte))),
      at.map((length) => sealed.subarray(0, length)),
      fc.uint8Array({ minLength: 1 }).map((more) => Buffer.concat([sealed, more])),
    );
    const opensNot = (bytes: Uint8Array) =>
      openMessage(sealer, 'result', 'j1', Buffer.from(bytes)) === undefined;
    fc.assert(fc.property(changed, opensNot), { seed: 5, numRuns: 1000 });
  });
});
