import { createLimiter, type LimiterOptions } from 'nestjs-spillway/core';
import { ALGORITHM_NAMES } from '../../libs/core/limiter/algorithms/index.js';
import { until } from '../support/until.js';

let namespaces = 0;

/** What every store must do. With Redis there are two limiters, as on two instances. */
export function limiterContract(target: () => LimiterOptions['redis']): void {
  let fleet: ReturnType<typeof createLimiter>[];
  let limiter: (typeof fleet)[number];
  beforeEach(() => {
    const options = { redis: target(), namespace: `contract${++namespaces}`, deadline: '5s' };
    fleet = options.redis ? [createLimiter(options), createLimiter(options)] : [createLimiter()];
    limiter = fleet[0];
  });
  afterEach(() => Promise.all(fleet.map((one) => one.close())));

  const atOnce = (count: number, key: string, rule: any, options = {}) =>
    Promise.all(Array.from({ length: count }, (_, n) => fleet[n % fleet.length].consume(key, rule, options)));
  const passes = async (...args: Parameters<typeof atOnce>) =>
    (await atOnce(...args)).filter(({ allowed }) => allowed).length;

  it.each(ALGORITHM_NAMES.filter((name) => name !== 'leaky-bucket'))(
    'admits exactly its number of 1,000 at once under %s',
    async (algorithm) => {
      const decisions = await atOnce(1000, 'k', {
        rate: '5/h',
        algorithm,
        ...(algorithm === 'adaptive' && { floor: 1 }),
      });
      const remaining = decisions.filter(({ allowed }) => allowed).map((decision) => decision.remaining);
      expect(remaining.toSorted((a, b) => a - b)).toEqual([0, 1, 2, 3, 4]);
    },
  );

  it('spaces what a leaky bucket admits, and refuses what it could not release in time', async () => {
    expect(await passes(10, 'k', { rate: '100/h', algorithm: 'leaky-bucket' })).toBe(1);
  });

  it('answers with exactly the documented fields', async () => {
    expect(await limiter.consume('k', '2/min', { cost: 2 })).toEqual({
      allowed: true,
      remaining: 0,
      resetAfterMs: 60_000,
    });
    const refusal = await limiter.consume('k', '2/min');
    expect(refusal).toEqual({
      allowed: false,
      remaining: 0,
      reason: 'limit',
      resetAfterMs: refusal.retryAfterMs,
      retryAfterMs: expect.any(Number),
    });
  });

  it('charges a stack all-or-nothing', async () => {
    const stack = ['10/min', { rate: '3/h', algorithm: 'token-bucket' }];
    expect(await passes(8, 'k', stack)).toBe(3);
    expect((await limiter.consume('k', '10/min', { cost: 0 })).remaining).toBe(7);
  });

  it('treats costs of 0, too much and nonsense each in its own way', async () => {
    await limiter.consume('k', '3/min', { cost: 3 });
    expect(await limiter.consume('k', '3/min', { cost: 0 })).toMatchObject({ allowed: true, remaining: 0 });
    expect(await limiter.consume('other', '3/min', { cost: 4 })).toEqual({
      allowed: false,
      reason: 'cost',
      remaining: 3,
      resetAfterMs: 0,
    });
    for (const cost of [-1, NaN, '1', null] as any[])
      await expect(limiter.consume('k', '3/min', { cost })).rejects.toThrow('A cost must be');
    await expect(limiter.consume(undefined as any, '3/min')).rejects.toThrow('A key must be');
    expect(await passes(40, 'tenths', '3/min', { cost: 0.1 })).toBe(30);
  });

  it.each(['sliding-window', 'token-bucket'])(
    'passes a caller who moves to a larger plan at once, under %s',
    async (algorithm) => {
      expect(await passes(6, 'k', { rate: '2/h', algorithm })).toBe(2);
      expect(await passes(6, 'k', { rate: '5/h', algorithm })).toBe(3);
    },
  );

  it('locks out from the first refusal, until a reset', async () => {
    const rule = { rate: '1/min', lockout: '1h' };
    await limiter.consume('k', rule);
    expect(await limiter.consume('k', rule)).toMatchObject({ reason: 'lockout', retryAfterMs: 3_600_000 });
    expect(await fleet.at(-1)!.consume('k', { ...rule, rate: '9/min' })).toMatchObject({
      allowed: false,
      reason: 'lockout',
    });
    await limiter.reset('k', rule);
    expect((await limiter.consume('k', rule)).allowed).toBe(true);
    await until(async () => (await fleet.at(-1)!.consume('k', { ...rule, rate: '9/min' })).allowed);
  });

  it('keeps a reserve for critical requests', async () => {
    const rule = { rate: '10/min', reserve: 0.2 };
    expect([await passes(12, 'k', rule), await passes(12, 'k', rule, { critical: true })]).toEqual([8, 2]);
  });

  it('reports a shadow rule and refuses nothing for it', async () => {
    const decisions = await atOnce(5, 'k', ['4/min', { rate: '2/min', shadow: true }]);
    expect(
      decisions
        .filter(({ allowed }) => allowed)
        .map(({ reason }) => reason ?? '')
        .toSorted(),
    ).toEqual(['', '', 'limit', 'limit']);
  });

  it('gives a concurrency slot back once', async () => {
    const rule = { rate: 2, algorithm: 'concurrency' } as const;
    const [first] = await Promise.all([limiter.consume('k', rule), limiter.consume('k', rule)]);
    first.release!();
    first.release!();
    const again = await Promise.all([limiter.consume('k', rule), limiter.consume('k', rule)]);
    expect(again.map(({ allowed }) => allowed)).toEqual([true, false]);
  });

  it('never admits more than the limit through leases, and loses under 5% of it', async () => {
    let allowed = 0;
    for (let round = 0; round < 40; round++)
      allowed += await passes(40, 'k', { rate: '1000/h', lease: true });
    expect(allowed).toBeLessThanOrEqual(1000);
    expect(allowed).toBeGreaterThanOrEqual(950);
  });

  it('keeps odd keys apart', async () => {
    const long = 'x'.repeat(10_000);
    const keys = ['', ' ', 'a|b', 'a:b', '{a}', '{a}b', '#a', '\u00e9', 'e\u0301', `${long}a`, `${long}b`];
    for (const key of keys) expect([key, await passes(2, key, '1/min')]).toEqual([key, 1]);
  });
}
