import fc from 'fast-check';
import { ALGORITHM_NAMES } from '../../libs/core/limiter/algorithms/index.js';
import { Batch, batchScript, FORGET, GIVE_BACK, RENEW } from '../../libs/core/limiter/batch.js';
import type { Check, Reading, Verdict } from '../../libs/core/limiter/check.js';
import { MemoryStore } from '../../libs/core/limiter/memory-store.js';
import { compileRule } from '../../libs/core/limiter/rule.js';
import { verdictAt } from '../../libs/core/limiter/tally.js';
import { Script } from '../../libs/core/redis/script.js';
import { describeWithRedis, startRedis, type TestRedis } from '../support/redis.js';

const CONSUME = 0;

/** The real script, on a clock that the test moves. Expiry follows that clock too. */
const onFakeClock = new Script(`
  local real, nowMs = redis, tonumber(ARGV[4])
  local redis = { call = function(command, ...)
    if command == 'TIME' then return { math.floor(nowMs / 1000), nowMs % 1000 * 1000 } end
    if command == 'SET' then
      local key, value, _, ms = ...
      real.call('HSET', 'expiries', key, nowMs + ms)
      return real.call('SET', key, value)
    end
    if command == 'MGET' then
      for _, key in ipairs({ ... }) do
        if tonumber(real.call('HGET', 'expiries', key) or 0) <= nowMs then real.call('DEL', key) end
      end
    end
    return real.call(command, ...)
  end }
  ${batchScript.source}`);

const rules = fc
  .record({
    algorithm: fc.constantFrom(...ALGORITHM_NAMES),
    limit: fc.constantFrom(1, 3, 7, 40, 300),
    periodMs: fc.constantFrom(1000, 1500, 60_000),
    burst: fc.constantFrom(undefined, 2, 25),
    lockout: fc.constantFrom(undefined, undefined, undefined, '700ms', '2min'),
    lockoutClears: fc.boolean(),
    reserve: fc.constantFrom(undefined, undefined, 0.3),
    shadow: fc.constantFrom(false, false, false, true),
  })
  .map(({ limit, periodMs, burst, lockoutClears, ...options }) => {
    const bucket = /bucket|adaptive/.test(options.algorithm);
    return {
      ...compileRule({ ...options, rate: `${limit}/${periodMs}ms`, burst: bucket ? burst : undefined }),
      lockoutClears,
    };
  });

const steps = fc.record({
  gapMs: fc.oneof(
    { arbitrary: fc.nat(40), weight: 6 },
    { arbitrary: fc.nat(1200), weight: 3 },
    fc.constantFrom(0.125, 999.875),
    fc.constantFrom(30_000, 61_000),
  ),
  kind: fc.constantFrom(...Array(12).fill(CONSUME), GIVE_BACK, GIVE_BACK, RENEW, FORGET),
  key: fc.constantFrom('a', 'a', 'b'),
  cost: fc.constantFrom(1, 1, 1, 2, 5, 0, 0.5, 50),
  count: fc.constantFrom(1, 1, 3, 9),
  pick: fc.nat(),
});

describeWithRedis('the TypeScript and the Lua', () => {
  let redis: TestRedis;
  beforeAll(async () => (redis = await startRedis()));
  afterAll(() => redis.stop());

  async function inLua(
    now: number,
    kind: number,
    checks: Check[],
    count: number,
    charge: { ticket: number; takenAt: number },
  ) {
    let verdicts: Verdict[] = [];
    const batch = new Batch('');
    const settle = (tallies: any) =>
      (verdicts = Array.from({ length: count }, (_, n) => verdictAt(checks, tallies, n)));
    if (kind === CONSUME) batch.demand({ checks, count, settle });
    else batch.amend(kind, checks[0], charge, () => {});
    const { keys, args } = batch.encode(charge.ticket);
    batch.settle((await onFakeClock.run(redis.client, keys, [...args, now])) as Buffer, { giveBack() {} });
    return verdicts;
  }

  // The Lua decides a run of equal requests together, so only its last one sees the same reset time.
  const told = (verdicts: Verdict[]) =>
    verdicts.map(({ allowed, readings }) => ({
      allowed,
      readings: readings.map(({ remaining, reason, retryAfterMs, holdMs, resetAfterMs }) => ({
        reason,
        holdMs,
        ...(verdicts.length === 1 && { remaining, retryAfterMs, resetAfterMs }),
      })),
    }));

  it('give the same answers to the same history', async () => {
    const property = fc.asyncProperty(
      fc.array(rules, { minLength: 1, maxLength: 3 }),
      fc.array(steps, { minLength: 30, maxLength: 60 }),
      async (stack, history) => {
        await redis.client.flushall();
        let now = 1_700_000_000_000;
        let ticket = 0;
        const memory = new MemoryStore(100, () => now);
        const meters = stack.map((rule, index) => ({ id: `m${index}`, rule }));
        const charges: [Reading, Reading][] = [];

        for (const { gapMs, kind, key, cost, count: wanted, pick } of history) {
          now += gapMs;
          if (kind === CONSUME) {
            // Runs differ from single requests, by design, where a refusal in the middle changes the state.
            const count = stack.some((rule) => rule.lockoutMs > 0 || rule.algorithm.name === 'concurrency')
              ? 1
              : wanted;
            const checks = meters.map((meter) => ({ meter, key, cost }));
            const expected = Array.from({ length: count }, () => memory.consume(checks));
            const actual = await inLua(now, CONSUME, checks, count, { ticket: ++ticket, takenAt: 0 });
            expect(told(actual)).toEqual(told(expected));
            expected[0].readings.forEach(
              (reading, index) => reading.receipt && charges.push([reading, actual[0].readings[index]]),
            );
          } else if (charges.length > 0) {
            const [[{ check, receipt }, twin]] = charges.splice(pick % charges.length, 1);
            if (kind === RENEW && !check.meter.rule.algorithm.arithmetic.renew) continue;
            if (kind === FORGET) memory.forget(check);
            else memory[kind === RENEW ? 'renew' : 'giveBack'](check, receipt!);
            await inLua(now, kind, [check], 1, twin.receipt!);
          }
        }
        memory.clear();
      },
    );
    await fc.assert(property, { seed: 11, numRuns: 200 });
  });

  it('give the same answers when many requests share a batch', async () => {
    const request = fc.record({
      key: fc.constantFrom('a', 'b', 'c'),
      cost: fc.constantFrom(1, 1, 2, 0, 0.5, Infinity),
    });
    const batches = fc.record({
      gapMs: fc.oneof(fc.nat(40), fc.nat(1200)),
      requests: fc.array(request, { minLength: 2 }),
    });
    const property = fc.asyncProperty(
      rules,
      rules,
      fc.array(batches, { minLength: 10 }),
      async (own, shared, history) => {
        await redis.client.flushall();
        let now = 1_700_000_000_000;
        const memory = new MemoryStore(100, () => now);
        for (const { gapMs, requests } of history) {
          now += gapMs;
          const batch = new Batch('');
          const actual: Verdict[] = [];
          const expected = requests.map(({ key, cost }) => {
            const checks = [
              { meter: { id: 'own', rule: own }, key, cost },
              { meter: { id: 'total', rule: shared }, key: '', cost },
            ];
            batch.demand({
              checks,
              count: 1,
              settle: (tallies) => actual.push(verdictAt(checks, tallies!, 0)),
            });
            return memory.consume(checks);
          });
          const { keys, args } = batch.encode(now);
          batch.settle((await onFakeClock.run(redis.client, keys, [...args, now])) as Buffer, {
            giveBack() {},
          });
          expect(actual.map((verdict) => told([verdict]))).toEqual(
            expected.map((verdict) => told([verdict])),
          );
        }
        memory.clear();
      },
    );
    await fc.assert(property, { seed: 12, numRuns: 200 });
  });
});
