import { createLimiter, type LimiterOptions } from 'nestjs-spillway/core';
import { describeWithRedis, startRedis, type TestRedis } from '../support/redis.js';
import { until } from '../support/until.js';

describeWithRedis('the limiter when Redis is slow or gone', () => {
  let redis: TestRedis;
  const limiters: ReturnType<typeof createLimiter>[] = [];
  beforeEach(async () => (redis = await startRedis()));
  afterEach(async () => {
    await Promise.all(limiters.splice(0).map((limiter) => limiter.close()));
    await redis.stop();
  });

  function start(options: LimiterOptions = {}) {
    const limiter = createLimiter({ redis: redis.url, namespace: 'outage', deadline: '500ms', ...options });
    limiters.push(limiter);
    const changes: boolean[] = [];
    limiter.events.on('redis', ({ up }) => changes.push(up));
    const reasons = async (count: number, key: string, rule: any) => {
      const seen = [];
      for (let n = 0; n < count; n++) seen.push((await limiter.consume(key, rule)).reason ?? 'ok');
      return seen;
    };
    return { limiter, changes, reasons, is: (up: boolean) => until(() => changes.at(-1) === up) };
  }

  const FAULTS = {
    killed: [() => redis.kill(), () => redis.restart()],
    frozen: [() => redis.freeze(), () => redis.thaw()],
    'out of memory': [
      () => redis.client.config('SET', 'maxmemory', 1),
      () => redis.client.config('SET', 'maxmemory', 0),
    ],
    'made a replica': [
      () => redis.client.replicaof('127.0.0.1', redis.port),
      () => redis.client.replicaof('NO', 'ONE'),
    ],
  };

  it.each(Object.entries(FAULTS))(
    '%s: enforces what is left, keeps lockouts, and recovers alone',
    async (_fault, [begin, end]) => {
      const { reasons, is } = start();
      const locking = { rate: '1/min', lockout: '1h' };
      expect(await reasons(3, 'k', '5/min')).toEqual(['ok', 'ok', 'ok']);
      expect(await reasons(2, 'locked', locking)).toEqual(['ok', 'lockout']);

      await begin();
      expect(await reasons(3, 'k', '5/min')).toEqual(['ok', 'ok', 'outage']);
      expect(await reasons(1, 'locked', locking)).toEqual(['lockout']);
      expect(await reasons(2, 'open', { rate: '1/min', onRedisDown: 'allow' })).toEqual(['ok', 'ok']);
      expect(await reasons(1, 'closed', { rate: '1/min', onRedisDown: 'refuse' })).toEqual(['outage']);

      await end();
      await is(true);
      expect(await reasons(2, 'new', '1/min')).toEqual(['ok', 'limit']);
    },
  );

  it('divides the rate and the remainder among the live instances, rounding up', async () => {
    const others = [start(), start()];
    await Promise.all(others.map(({ is }) => is(true)));
    const { reasons } = start();
    await reasons(6, 'used', '10/min');
    await redis.kill();
    expect(await reasons(5, 'fresh', '10/min')).toEqual(['ok', 'ok', 'ok', 'ok', 'outage']);
    expect(await reasons(3, 'used', '10/min')).toEqual(['ok', 'ok', 'outage']);
  });

  it('starts without Redis, and joins it when it comes', async () => {
    await redis.kill();
    const { reasons, is } = start();
    expect(await reasons(2, 'k', '1/min')).toEqual(['ok', 'outage']);
    await redis.restart();
    await is(true);
    expect(await reasons(2, 'other', '1/min')).toEqual(['ok', 'limit']);
  });

  it('charges a decision that timed out once, when Redis thaws', async () => {
    const { limiter, reasons, is } = start();
    await reasons(1, 'k', '10/min');
    await redis.freeze();
    await reasons(1, 'k', '10/min');
    await redis.thaw();
    await is(true);
    expect((await limiter.consume('k', '10/min', { cost: 0 })).remaining).toBe(8);
  });

  it('does not take its own stall for an outage', async () => {
    const { limiter, changes, reasons } = start({ deadline: '200ms' });
    await reasons(1, 'k', '1/min');
    await redis.freeze();
    const decision = limiter.consume('k', '1/min');
    await new Promise(setImmediate);
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 400);
    await redis.thaw();
    expect([(await decision).reason, changes]).toEqual(['limit', [true]]);
  });

  it('goes on after SCRIPT FLUSH', async () => {
    const { reasons, changes } = start();
    await reasons(1, 'k', '2/min');
    await redis.client.script('FLUSH');
    expect([await reasons(2, 'k', '2/min'), changes]).toEqual([['ok', 'limit'], [true]]);
  });

  it('gets back the slots of an instance that stopped renewing them', async () => {
    const rule = { rate: '1/s', algorithm: 'concurrency' } as const;
    await redis.client.acl('SETUSER', 'doomed', 'on', '>pass', '~*', '+@all');
    const doomed = start({
      redis: { host: '127.0.0.1', port: redis.port, username: 'doomed', password: 'pass' },
    });
    const other = start();
    await doomed.limiter.consume('k', rule);
    const [key] = await redis.client.keys('*|k');
    const taken = await redis.client.getBuffer(key);
    await until(async () => !(await redis.client.getBuffer(key))!.equals(taken!));
    expect(await other.reasons(1, 'k', rule)).toEqual(['limit']);
    await redis.client.acl('DELUSER', 'doomed');
    await until(async () => (await other.limiter.consume('k', rule)).allowed);
  });
});
