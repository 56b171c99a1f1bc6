import { execFileSync } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createLimiter } from 'nestjs-spillway/core';
import { freePort } from '../../scripts/process.mjs';
import { findProgram } from '../../scripts/programs.mjs';
import { limiterContract } from '../limiter/contract.js';
import { startCluster, startRedis, startSentinel, type TestRedis } from '../support/redis.js';
import { until } from '../support/until.js';

const RULE = '1000000/h';

/** Decides without pause until stopped, and counts what it admitted. */
function keepDeciding(limiter: ReturnType<typeof createLimiter>, keys: string[]) {
  const tally = { admitted: 0, refused: 0, running: true };
  const done = (async () => {
    while (tally.running) {
      for (const { allowed } of await Promise.all(keys.map((key) => limiter.consume(key, RULE))))
        tally[allowed ? 'admitted' : 'refused']++;
      await new Promise((resolve) => setTimeout(resolve, 2));
    }
  })();
  return async () => {
    tally.running = false;
    await done;
    return tally;
  };
}

/** Resolves once the limiter is exact again, and gives what Redis has charged the keys. */
async function charged(limiter: ReturnType<typeof createLimiter>, keys: string[]) {
  let tries = 0;
  await until(
    async () => {
      const key = `probe${++tries}`;
      return (
        (await limiter.consume(key, '1/h')).allowed && (await limiter.consume(key, '1/h')).reason === 'limit'
      );
    },
    { timeoutMs: 20_000 },
  );
  const looks = await Promise.all(keys.map((key) => limiter.consume(key, RULE, { cost: 0 })));
  return looks.reduce((total, { remaining }) => total + 1_000_000 - remaining, 0);
}

describe('the limiter on Valkey', () => {
  let valkey: TestRedis;
  beforeAll(async () => {
    valkey = await startRedis({ binary: findProgram('valkey-server') });
    expect(await valkey.client.info('server')).toContain('valkey_version');
  });
  afterAll(() => valkey.stop());
  limiterContract(() => valkey.url);
});

describe('the limiter with TLS and an ACL user confined to its keys', () => {
  const folder = mkdtempSync(join(tmpdir(), 'spillway-tls-'));
  let redis: TestRedis;
  let port: number;
  beforeAll(async () => {
    const request =
      'req -x509 -newkey rsa:2048 -nodes -keyout key -out cert -subj /CN=test -addext subjectAltName=IP:127.0.0.1';
    execFileSync('openssl', request.split(' '), { cwd: folder, stdio: 'ignore' });
    port = await freePort();
    const files = ['--tls-cert-file', join(folder, 'cert'), '--tls-key-file', join(folder, 'key')];
    redis = await startRedis({ args: ['--tls-port', port, ...files, '--tls-auth-clients', 'no'] });
    await redis.client.acl(
      'SETUSER',
      'app',
      'on',
      '>pass',
      '~spillway:*',
      '&spillway:*',
      '+@all',
      '-@dangerous',
      '+info',
    );
  });
  afterAll(async () => {
    await redis.stop();
    rmSync(folder, { recursive: true });
  });
  limiterContract(() => ({
    host: '127.0.0.1',
    port,
    username: 'app',
    password: 'pass',
    tls: { ca: readFileSync(join(folder, 'cert')) },
  }));
});

describe('the limiter on Sentinel', () => {
  let sentinel: Awaited<ReturnType<typeof startSentinel>>;
  beforeAll(async () => (sentinel = await startSentinel()));
  afterAll(() => sentinel.stop());

  limiterContract(() => sentinel.target);

  it.each(['failover', 'killMaster'] as const)(
    'refuses nobody through a %s, charges nothing twice, and recovers alone',
    async (fault) => {
      const limiter = createLimiter({ redis: sentinel.target, namespace: fault });
      const stop = keepDeciding(limiter, ['k']);
      try {
        await until(async () => (await sentinel.replica.client.keys(`*${fault}*|k`)).length > 0);
        await sentinel[fault]();
        const { admitted, refused } = await stop();
        const total = await charged(limiter, ['k']);
        expect([refused, total > 0, total <= admitted]).toEqual([0, true, true]);
        expect(await sentinel.master.client.keys(`*${fault}*probe*`)).not.toEqual([]);
      } finally {
        await stop();
        await limiter.close();
      }
    },
    60_000,
  );
});

describe('the limiter on a Cluster that is resharded', () => {
  it('follows its keys, and charges each decision once', async () => {
    const cluster = await startCluster();
    const limiter = createLimiter({ redis: cluster.target, namespace: 'moving', deadline: '5s' });
    try {
      const keys = Array.from({ length: 200 }, (_, n) => `user${n}`);
      await Promise.all(keys.map((key) => limiter.consume(key, RULE)));
      const stop = keepDeciding(limiter, keys);

      const [from, to] = cluster.servers;
      const [fromId, toId] = await Promise.all([from, to].map(({ client }) => client.cluster('MYID')));
      const slots = new Set(
        await Promise.all(
          (await from.client.keys('*:l1:*')).map((key) => from.client.cluster('KEYSLOT', key)),
        ),
      );
      for (const slot of slots) {
        await to.client.cluster('SETSLOT', slot, 'IMPORTING', fromId);
        await from.client.cluster('SETSLOT', slot, 'MIGRATING', toId);
        for (const key of await from.client.cluster('GETKEYSINSLOT', slot, 1000))
          await from.client.migrate('127.0.0.1', to.port, key, 0, 5000);
        for (const { client } of [to, from, cluster.servers[2]])
          await client.cluster('SETSLOT', slot, 'NODE', toId);
      }
      const { admitted, refused } = await stop();
      expect([slots.size, await from.client.keys('*|user*'), refused]).toEqual([5, [], 0]);
      expect(await charged(limiter, keys)).toBe(admitted + keys.length);
    } finally {
      await limiter.close();
      await cluster.stop();
    }
  }, 60_000);
});
