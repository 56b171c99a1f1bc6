import { AffectedCallers, MAX_TRACKED_CALLERS } from './affected-callers.js';

let now: number;
let callers: AffectedCallers;
const hit = (caller: string, fields = {}) =>
  callers.count({
    route: 'POST /login',
    dimension: 'ip',
    caller,
    label: caller,
    reason: 'limit',
    retryAfterMs: 5000,
    shadow: false,
    ...fields,
  });

beforeEach(() => {
  now = 1_000_000;
  callers = new AffectedCallers(
    () => now,
    (route) => route !== 'GET /cached',
  );
});

test('finds a heavy caller that arrives late in a flood of distinct ones, in bounded memory', () => {
  for (let index = 0; index < 200_000; index++) {
    hit(`one-off ${index}`);
    if (index >= 100_000 && index % 100 === 0) hit('flooder');
  }
  const all = callers.top(Infinity);
  expect(all.length).toBeLessThanOrEqual(MAX_TRACKED_CALLERS);
  expect(all[0]).toMatchObject({ caller: 'flooder', hits: 1000 });
});

test('ranks a flood now above a larger one that has ended, and then forgets the old one', () => {
  for (let index = 0; index < 1000; index++) hit('earlier');
  now += 180_000;
  callers.top(2);
  for (let index = 0; index < 100; index++) hit('current');
  expect(callers.top(2).map(({ caller }) => caller)).toEqual(['current', 'earlier']);
  now += 180_000;
  expect(callers.top(2).map(({ caller }) => caller)).toEqual(['current']);
});

test.each([
  ['comes back before Retry-After', 1000, {}, 3],
  ['waits for Retry-After', 5000, {}, 0],
  ['sent its requests together', 10, {}, 0],
  ['was served from the cache, and never told to wait', 1000, { route: 'GET /cached' }, 0],
  ['was given no Retry-After', 1000, { retryAfterMs: undefined }, 0],
])('early retries of a caller that %s', (_name, stepMs, fields, earlyRetries) => {
  for (let index = 0; index < 4; index++, now += stepMs) hit('a', fields);
  expect(callers.top(1)).toMatchObject([{ hits: 4, earlyRetries }]);
});

test('keeps dimensions apart, and leaves out shadow rules and total', () => {
  hit('7');
  hit('7', { dimension: 'user' });
  hit('', { dimension: 'total' });
  hit('8', { shadow: true });
  expect(callers.top(9).map(({ dimension, caller }) => [dimension, caller])).toEqual([
    ['ip', '7'],
    ['user', '7'],
  ]);
});
