import { SpillwayEvents } from '../events/spillway-events.js';
import { ALGORITHM_NAMES } from './algorithms/index.js';
import { createLimiter } from './create-limiter.js';
import { LimitEngine } from './engine.js';
import { Limiter } from './limiter.js';
import { MemoryStore } from './memory-store.js';
import { compileRule } from './rule.js';

describe('the limiter on a fake clock', () => {
  let now: number;
  let limiter: ReturnType<typeof createLimiter>;
  beforeEach(() => {
    now = 0;
    limiter = createLimiter({ clock: () => now });
  });
  afterEach(() => limiter.close());

  async function passes(count: number, rule: any, options = {}) {
    let allowed = 0;
    for (let n = 0; n < count; n++) if ((await limiter.consume('k', rule, options)).allowed) allowed++;
    return allowed;
  }

  it('does not let a burst through at the edge of a window', async () => {
    await passes(1, '50/10s');
    now = 9900;
    expect(await passes(49, '50/10s')).toBe(49);
    now = 10_100;
    expect(await passes(50, '50/10s')).toBe(1);
  });

  it('admits 100 of 12 a second for 10 s against 10/s', async () => {
    let allowed = 0;
    for (let n = 0; n < 120; n++) {
      now = (n * 1000) / 12;
      allowed += await passes(1, '10/s');
    }
    expect(allowed).toBe(100);
  });

  it('holds a lockout for 30 days from the first refusal', async () => {
    const rule = { rate: '1/s', lockout: '30d' };
    await passes(2, rule);
    now = 30 * 86_400_000 - 1;
    expect(await limiter.consume('k', rule)).toMatchObject({
      allowed: false,
      reason: 'lockout',
      retryAfterMs: 1,
    });
    now += 1;
    expect(await passes(2, rule)).toBe(1);
  });

  it.each(['sliding-window', 'sliding-log', 'fixed-window'])(
    'ends no %s early by rounding its time',
    async (algorithm) => {
      const allowed = [];
      for (now of [0.875, 1000.125, 1000.875]) allowed.push(await passes(1, { rate: '1/s', algorithm }));
      expect(allowed).toEqual([1, 0, 1]);
    },
  );

  it.each(ALGORITHM_NAMES)('grants nothing under %s when time steps back and returns', async (algorithm) => {
    const rule = { rate: '1/10s', algorithm };
    const allowed = [];
    for (now of [100_000, 50_000, 100_000]) allowed.push(await passes(2, rule));
    expect(allowed).toEqual([1, 0, 0]);
  });

  it('holds a leaky bucket’s calls until their turn', async () => {
    const order: number[] = [];
    const calls = [1, 2, 3].map((n) =>
      limiter
        .consume('k', { rate: '1/20ms', algorithm: 'leaky-bucket', burst: 2 })
        .then(({ allowed }) => order.push(allowed ? n : -n)),
    );
    await Promise.all(calls);
    expect(order).toEqual([1, -3, 2]);
  });

  it('notices a rule object that its caller has changed', async () => {
    const rule = { rate: '1/s' };
    await passes(1, rule);
    rule.rate = '2/s';
    expect(await passes(2, rule)).toBe(1);
  });

  it('refuses past a shrunk share with its own reason, and only under shrink rules', async () => {
    const shrink = { factor: 0.5 };
    const engine = new LimitEngine({
      deadline: 50,
      maxKeys: 10,
      namespace: 'n',
      events: new SpillwayEvents(),
      clock: () => now,
      shrink,
    });
    const consume = (key: string, shrinks: boolean) =>
      new Limiter(engine).consume(key, { rate: '4/min', shrink: shrinks });
    const reasons = async (key: string, shrinks: boolean) =>
      (await Promise.all([1, 2, 3].map(() => consume(key, shrinks)))).map(({ reason }) => reason);
    expect(await reasons('a', true)).toEqual([undefined, undefined, 'shrunk']);
    expect(await reasons('b', false)).toEqual([undefined, undefined, undefined]);
    shrink.factor = 1;
    expect(await reasons('a', true)).toEqual([undefined, undefined, 'limit']);
    await engine.close();
  });
});

describe('a flood of distinct keys in process', () => {
  it('stays within the cap, on two timers, and keeps lockouts and spent budgets', () => {
    const timers = [jest.spyOn(globalThis, 'setTimeout'), jest.spyOn(globalThis, 'setInterval')];
    const store = new MemoryStore(100_000, () => 0);
    const meter = { id: 'm', rule: compileRule({ rate: '3/min', lockout: '1h' }) };
    const ask = (key: string) => store.consume([{ meter, key, cost: 1 }]).readings[0];
    for (const key of ['locked', 'locked', 'locked', 'locked', 'spent', 'spent', 'spent']) ask(key);
    for (let n = 0; n < 1_000_000; n++) ask(`flood${n}`);
    expect(store.size).toBe(100_000);
    expect(ask('locked')).toMatchObject({ reason: 'lockout', retryAfterMs: 3_600_000 });
    expect(ask('spent').reason).toBe('lockout');
    expect(timers.flatMap((timer) => timer.mock.calls)).toHaveLength(2);
    store.clear();
    jest.restoreAllMocks();
  });
});

describe('createLimiter', () => {
  it.each([
    [{ redis: 'redis://127.0.0.1:1' }, /namespace: is required with redis/],
    [{ redis: 'localhost:6379', namespace: 'a' }, /redis: must start with redis:\/\//],
    [{ redis: { keyPrefix: 'x' }, namespace: 'a' }, /use namespace/],
    [{ namespace: 'a{b}' }, /namespace: must be 1 to 64/],
    [{ deadline: 50 }, /deadline: must be a duration/],
  ])('rejects %j', (options: any, message) => expect(() => createLimiter(options)).toThrow(message));

  it('never repeats a password in an error', () => {
    expect(() => createLimiter({ redis: 'http://:hunter2@host', namespace: 'a' })).toThrow(
      /^(?!.*hunter2).*redis/,
    );
  });
});
