import fc from 'fast-check';
import type { Check } from './check.js';
import { MemoryStore } from './memory-store.js';
import { compileRule, type RuleOptions } from './rule.js';

const START = 1_700_000_000_000;

function meter(options: RuleOptions) {
  const rule = compileRule(options);
  const state = { now: START };
  const store = new MemoryStore(10, () => state.now);
  const ask = (cost = 1) => {
    const check: Check = { meter: { id: 'm', rule }, key: 'k', cost };
    const { allowed, readings } = store.consume([check]);
    return { allowed, ...readings[0] };
  };
  return { state, ask, store };
}

/** Plays (gap, cost) steps, and gives the admitted ones with their times. */
function play(options: RuleOptions, steps: [number, number][]) {
  const { state, ask, store } = meter(options);
  const admitted = steps.flatMap(([gapMs, cost]) => {
    state.now += gapMs;
    const { allowed, holdMs } = ask(cost);
    return allowed ? [{ at: state.now, cost, holdMs }] : [];
  });
  store.clear();
  return admitted;
}

const steady = (count: number, gapMs: number): [number, number][] =>
  Array.from({ length: count }, (_, n) => [Math.floor((n + 1) * gapMs) - Math.floor(n * gapMs), 1]);
const sum = (hits: { cost: number }[]) => hits.reduce((total, { cost }) => total + cost, 0);
const within = <Hit extends { at: number }>(hits: Hit[], from: number, ms: number) =>
  hits.filter(({ at }) => at >= from && at < from + ms);

const limits = fc.integer({ min: 1, max: 200 });
const periods = fc.constantFrom(10, 250, 1000, 60_000);
const traffic = (periodMs: number) =>
  fc.array(
    fc.tuple(
      fc.oneof({ arbitrary: fc.nat(Math.ceil(periodMs / 30)), weight: 9 }, fc.nat(periodMs)),
      fc.integer({ min: 1, max: 6 }),
    ),
    { minLength: 100, maxLength: 250 },
  );
const scenario = fc
  .tuple(limits, periods)
  .chain(([limit, periodMs]) =>
    fc.record({ limit: fc.constant(limit), periodMs: fc.constant(periodMs), steps: traffic(periodMs) }),
  );
const holds = (
  check: (given: { limit: number; periodMs: number; rate: string; steps: [number, number][] }) => void,
) =>
  fc.assert(
    fc.property(scenario, (given) => check({ ...given, rate: `${given.limit}/${given.periodMs}ms` })),
    { seed: 3, numRuns: 60 },
  );

describe('each algorithm keeps its promise', () => {
  it.each(['sliding-window', 'sliding-log'] as const)(
    '%s never admits more than N in any window',
    (algorithm) =>
      holds(({ rate, limit, periodMs, steps }) => {
        const hits = play({ rate, algorithm }, steps);
        expect(Math.max(0, ...hits.map(({ at }) => sum(within(hits, at, periodMs))))).toBeLessThanOrEqual(
          limit,
        );
      }),
  );

  it('sliding-log refuses only what does not fit', () =>
    holds(({ rate, limit, periodMs, steps }) => {
      const expected: { at: number; cost: number; holdMs: number }[] = [];
      let at = START;
      for (const [gapMs, cost] of steps) {
        at += gapMs;
        if (sum(within(expected, at - periodMs + 1, periodMs)) + cost <= limit)
          expected.push({ at, cost, holdMs: 0 });
      }
      expect(play({ rate, algorithm: 'sliding-log' }, steps)).toEqual(expected);
    }));

  it.each([
    [10, 2],
    [100, 1.1],
    [500, 1.5],
    [1000, 3],
  ])('sliding-window admits 98%% of %i/s at %d times the demand', (limit, demand) => {
    const hits = play(
      { rate: `${limit}/s` },
      steady(Math.round(30 * limit * demand), 1000 / (limit * demand)),
    );
    expect(hits.length / (30 * limit)).toBeGreaterThanOrEqual(0.98);
  });

  it('fixed-window admits at most N from each opening hit', () =>
    holds(({ rate, limit, periodMs, steps }) => {
      let rest = play({ rate, algorithm: 'fixed-window' }, steps);
      while (rest.length > 0) {
        const window = within(rest, rest[0].at, periodMs);
        expect(sum(window)).toBeLessThanOrEqual(limit);
        rest = rest.slice(window.length);
      }
    }));

  it.each(['token-bucket', 'leaky-bucket', 'adaptive'] as const)(
    '%s admits at most its burst and its rate',
    (algorithm) =>
      holds(({ rate, limit, periodMs, steps }) => {
        const hits = play({ rate, algorithm, burst: 8 }, steps);
        const excess = hits.flatMap((first, from) =>
          hits
            .slice(from)
            .map(
              (last, more) =>
                sum(hits.slice(from, from + more + 1)) - ((last.at - first.at) * limit) / periodMs,
            ),
        );
        expect(excess.reduce((a, b) => Math.max(a, b), 0)).toBeLessThanOrEqual(8 + 1e-6);
      }),
  );

  it('leaky-bucket releases evenly, and holds nothing past maxWait', () =>
    holds(({ rate, limit, periodMs, steps }) => {
      const hits = play({ rate, algorithm: 'leaky-bucket', maxWait: '5s' }, steps);
      for (const [index, { at, holdMs }] of hits.entries()) {
        const before = hits[index - 1];
        expect(holdMs).toBeLessThanOrEqual(5000);
        if (before)
          expect(at + holdMs - before.at - before.holdMs).toBeGreaterThanOrEqual(
            (before.cost * periodMs) / limit - 1,
          );
      }
    }));

  it.each([
    'sliding-window',
    'sliding-log',
    'fixed-window',
    'token-bucket',
    'leaky-bucket',
    'adaptive',
  ] as const)('%s admits after retryAfterMs, and not a millisecond before', (algorithm) =>
    holds(({ rate, steps }) => {
      const { state, ask, store } = meter({ rate, algorithm });
      for (const [gapMs, cost] of steps) {
        state.now += gapMs;
        const { retryAfterMs } = ask(cost);
        if (retryAfterMs === undefined) continue;
        state.now += retryAfterMs - 1;
        const early = ask(cost).allowed;
        state.now += 1;
        expect([early, early || ask(cost).allowed]).toEqual([false, true]);
      }
      store.clear();
    }),
  );

  it('adaptive warms up from its floor, and holds a steady rate', () => {
    const perSecond = (demand: number) => {
      const hits = play({ rate: '1000/s', algorithm: 'adaptive' }, steady(20 * demand, 1000 / demand));
      return Array.from({ length: 19 }, (_, second) => within(hits, START + second * 1000, 1000).length);
    };
    const flood = perSecond(3000);
    expect(flood[0]).toBeLessThanOrEqual(200);
    expect(flood.slice(4)).toEqual(Array(15).fill(1000));
    expect(perSecond(500).slice(3)).toEqual(Array(16).fill(500));
  });

  it('concurrency frees a slot that is given back, or no longer renewed', () => {
    const { state, ask, store } = meter({ rate: '2/10s', algorithm: 'concurrency' });
    const [kept, released] = [ask(), ask()];
    expect(ask().allowed).toBe(false);
    store.giveBack(released.check, released.receipt!);
    expect([ask().allowed, ask().allowed]).toEqual([true, false]);
    state.now += 9000;
    store.renew(kept.check, kept.receipt!);
    state.now += 1000;
    expect([ask().allowed, ask().allowed]).toEqual([true, false]);
    store.clear();
  });
});
