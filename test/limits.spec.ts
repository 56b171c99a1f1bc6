import { connect } from 'node:net';
import { Controller, Get, HttpCode, Post, UseGuards } from '@nestjs/common';
import { Degrade, Priority, RateLimit, SpillwayEvents } from 'nestjs-spillway';
import { ADAPTERS, latch, onRedis, startApp, times } from './support/app.js';
import { as, AuthGuard } from './support/auth.js';
import { describeWithRedis, startCluster, startRedis, type TestRedis } from './support/redis.js';
import { until } from './support/until.js';

const PLANS: Record<string, string> = { free: '1/min', paid: '3/min' };
let entered = 0;
let finish = latch();
let guardRuns = 0;
const countingGuard = { canActivate: (context: any) => (guardRuns++, new AuthGuard().canActivate(context)) };

@Controller()
class Api {
  @Get('five') @RateLimit({ total: '5/min' }) five() {}
  @Get('one') @RateLimit({ ip: '1/min' }) one() {}
  @Get('stacked') @RateLimit({ ip: ['20/s', '2/min'], total: { rate: '9/250ms', shadow: true } }) stacked() {}
  @Get('fair') @RateLimit({ ip: '3/min', total: '10/min' }) fair() {}
  @Get('plan') @UseGuards(AuthGuard) @RateLimit({ user: (req) => PLANS[req.headers['x-plan']] }) plan() {}
  @Get('a') @RateLimit({ ip: '2/min' }, { name: 'shared' }) a() {}
  @Get('b') @RateLimit({ ip: '2/min' }, { name: 'shared' }) b() {}
  @Get('usual') @RateLimit({ total: { rate: '5/min', reserve: 0.4 } }, { name: 'pool' }) usual() {}
  @Get('vital')
  @Priority('critical')
  @RateLimit({ total: { rate: '5/min', reserve: 0.4 } }, { name: 'pool' })
  vital() {}
  @Post('batch')
  @HttpCode(200)
  @RateLimit({ ip: '10/min' }, { cost: (req) => req.body.items.length })
  batch() {}
  @Get('weighted')
  @UseGuards(AuthGuard)
  @RateLimit({ ip: '10/min' }, { cost: (req) => Number(req.user.id) })
  weighted() {}
  @Get('slots') @RateLimit({ total: { rate: 1, algorithm: 'concurrency' } }) async slots() {
    entered++;
    await finish.opened;
  }
  @Get('lite')
  @UseGuards(countingGuard)
  @RateLimit({ ip: '1/min' })
  @Degrade('lite', { handler: 'five' })
  lite() {}
  @Get('locking')
  @RateLimit({ ip: { rate: '1/min', lockout: '1h' } })
  @Degrade('lite', { handler: 'five' })
  locking() {}
}

@Controller('merged')
@RateLimit({ ip: '1/min', total: '3/min' })
class Merged {
  @Get('a') a() {}
  @Get('b') @RateLimit({ ip: '9/min' }) b() {}
}

const controllers = [Api, Merged];

describe.each(ADAPTERS)('limits on %s', (adapter) => {
  const start = (spillway = {}, more = {}) => startApp(adapter, { controllers, spillway, ...more });

  it('sends the draft headers, and a problem document when it refuses', async () => {
    const app = await start({ limits: { ip: '100/h' } });
    expect((await app.call('/stacked')).headers).toMatchObject({
      'ratelimit-policy': '"app-ip";q=100;w=3600, "ip-1s";q=20;w=1, "ip-1min";q=2;w=60',
      ratelimit: '"app-ip";r=99;t=3600, "ip-1s";r=19;t=1, "ip-1min";r=1;t=60',
    });
    await app.call('/stacked');
    const { status, headers, json } = await app.call('/stacked');
    expect([status, headers['content-type'], headers['spillway-refused']]).toEqual([
      429,
      'application/problem+json',
      'limit',
    ]);
    expect(headers.ratelimit).toContain(`"ip-1min";r=0;t=${headers['retry-after']}`);
    expect(json).toMatchObject({
      type: 'https://iana.org/assignments/http-problem-types#quota-exceeded',
      status: 429,
      retry_after: Number(headers['retry-after']),
      'violated-policies': ['ip-1min'],
    });
  });

  it('sends the older headers on request', async () => {
    const { headers } = await (await start({ headers: 'legacy' })).call('/stacked');
    expect(headers).toMatchObject({
      'x-ratelimit-limit': '2',
      'x-ratelimit-remaining': '1',
      'x-ratelimit-reset': '60',
    });
    expect(headers.ratelimit).toBeUndefined();
  });

  it('refuses a known address at the gate, with the same answer, and nobody else', async () => {
    let seenByFramework = 0;
    const setUp = (app: any) => app.use((_req: any, _res: any, next: any) => (seenByFramework++, next()));
    const app = await start({}, { setUp });
    app.runtime.gate.turnedAway['clock'] = () => 0;
    const from = { from: '203.0.113.1' };
    await app.call('/one', from);
    const [byGuard, byGate] = [await app.call('/one', from), await app.call('/one', from)];
    expect([byGate.status, byGate.text, byGate.headers.ratelimit, seenByFramework]).toEqual([
      429,
      byGuard.text,
      byGuard.headers.ratelimit,
      2,
    ]);
    expect([
      (await app.call('/one', { from: '203.0.113.2' })).status,
      (await app.call('/five', from)).status,
    ]).toEqual([200, 200]);
  });

  it('follows a plan at once, and fails a request whose function returns no rule', async () => {
    const app = await start();
    const onPlan = (plan: string) => app.statuses(3, '/plan', as('ada', { 'x-plan': plan }));
    expect([await onPlan('free'), await onPlan('paid'), await onPlan('gone')]).toEqual([
      [200, 429, 429],
      [200, 200, 429],
      times(3, 500),
    ]);
    expect(app.logs.join()).toContain('GET /plan: user: its function returned no rule');
  });

  it('shares a named budget, and keeps its reserve for critical routes', async () => {
    const app = await start();
    expect([await app.statuses(1, '/a'), await app.statuses(2, '/b')]).toEqual([[200], [200, 429]]);
    expect([await app.statuses(4, '/usual'), await app.statuses(3, '/vital')]).toEqual([
      [200, 200, 200, 429],
      [200, 200, 429],
    ]);
  });

  it('merges a method’s limits with its class’s by dimension', async () => {
    const app = await start();
    expect([await app.statuses(2, '/merged/a'), await app.statuses(4, '/merged/b')]).toEqual([
      [200, 429],
      [200, 200, 200, 429],
    ]);
  });

  it('charges a batch its cost, and gives no retry time to one that can never fit', async () => {
    const app = await start();
    const post = (count: number) => app.call('/batch', { body: { items: times(count, 0) } });
    const tooLarge = await post(11);
    expect([tooLarge.status, tooLarge.headers['retry-after'], tooLarge.json.retry_after]).toEqual([
      429,
      undefined,
      undefined,
    ]);
    expect([(await post(8)).status, (await post(3)).status, (await post(2)).status]).toEqual([200, 429, 200]);
  });

  it('charges the rest of a cost that needs the user after the guards', async () => {
    const app = await start();
    expect((await app.call('/weighted')).headers.ratelimit).toContain('r=9');
    expect((await app.call('/weighted', as('4'))).headers.ratelimit).toBe('"ip";r=5;t=60');
  });

  it('keeps a concurrency slot until the handler ends, even if its client leaves', async () => {
    [entered, finish] = [0, latch()];
    const app = await start();
    const leaving = new AbortController();
    const left = app.call('/slots', { signal: leaving.signal }).catch(() => {});
    await until(() => entered === 1);
    leaving.abort();
    await Promise.all([left, until(() => app.runtime.gate.inFlight === 0)]);
    expect((await app.call('/slots')).status).toBe(429);
    finish.open();
    await until(async () => (await app.call('/slots')).status === 200);
  });

  it('lets go of pipelined requests whose connection drops', async () => {
    [entered, finish] = [0, latch()];
    const app = await start();
    const socket = connect(Number(new URL(app.url).port), '127.0.0.1');
    socket.write('GET /slots HTTP/1.1\r\nHost: a\r\n\r\n'.repeat(3));
    await until(() => entered === 1 && app.runtime.gate.inFlight === 3);
    socket.destroy();
    await until(() => app.runtime.gate.inFlight === 0);
    finish.open();
    await until(async () => (await app.call('/slots')).status === 200);
  });

  it('lets no rung answer for a module-level limit or a lockout', async () => {
    const app = await start({ limits: { ip: '3/min' } });
    const rungs = async (path: string, from: string) => {
      const seen = [];
      for (let n = 0; n < 4; n++) seen.push((await app.call(path, { ...as('a'), from })).rung);
      return seen;
    };
    expect(await rungs('/lite', '203.0.113.1')).toEqual(['live', 'lite', 'lite', 'refused']);
    expect(await rungs('/locking', '203.0.113.2')).toEqual(['live', ...times(3, 'refused')]);
  });

  it('gives an over-limit caller one guess, however many it sends at once', async () => {
    const app = await start();
    await app.call('/lite');
    guardRuns = 0;
    const guesses = await Promise.all(times(30, 0).map(() => app.call('/lite')));
    expect([guardRuns, guesses.filter(({ status }) => status === 429).length]).toEqual([1, 29]);
    expect((await app.call('/lite', as('a'))).status).toBe(429);
  });

  it('reports a shadow rule, and survives a listener that throws', async () => {
    const app = await start({ limits: { ip: { rate: '1/min', shadow: true } } });
    const events = app.nest.get(SpillwayEvents);
    const seen: unknown[] = [];
    events.on('limit', () => {
      throw new Error('broken listener');
    });
    events.on('limit', (event: unknown) => seen.push(event));
    expect(await app.statuses(2, '/five')).toEqual([200, 200]);
    expect(seen).toMatchObject([
      { route: 'GET /five', dimension: 'ip', caller: '127.0.0.1', reason: 'limit', shadow: true },
    ]);
    expect(app.logs.join()).toContain('broken listener');
  });

  it('keeps counts and the code’s other fields when a policy changes a rate', async () => {
    const app = await start();
    await app.statuses(1, '/locking');
    await app.statuses(1, '/a');
    app.runtime.routes.apply([
      {
        routes: {
          'get /LOCKING/': { limits: { ip: '2/min' } },
          'GET /a': { limits: { ip: '3/min' } },
          'GET /one': { limits: { ip: 'off' } },
        },
      },
    ]);
    expect([
      (await app.call('/locking')).status,
      (await app.call('/locking')).headers['retry-after'],
    ]).toEqual([200, '3600']);
    expect([await app.statuses(3, '/b'), await app.statuses(2, '/one')]).toEqual([
      [200, 200, 429],
      [200, 200],
    ]);
  });
});

describeWithRedis('limits across two instances', () => {
  let redis: TestRedis;
  let cluster: Awaited<ReturnType<typeof startCluster>>;
  beforeAll(async () => ([redis, cluster] = await Promise.all([startRedis(), startCluster()])));
  afterAll(() => Promise.all([redis.stop(), cluster.stop()]));

  const fleet = (spillway: object) =>
    Promise.all(ADAPTERS.map((adapter) => startApp(adapter, { controllers, spillway })));

  describe.each(['one Redis', 'a Cluster'])('on %s', (kind) => {
    const options = () => onRedis(kind === 'a Cluster' ? cluster.target : redis.url, { admission: false });
    const admitted = async (apps: any[], count: number, path: string, call: (n: number) => object) => {
      const replies = await Promise.all(times(count, 0).map((_, n) => apps[n % 2].call(path, call(n))));
      return replies.filter(({ status }) => status === 200).length;
    };

    it('admits exactly 5 of 1,000 parallel requests', async () => {
      expect(await admitted(await fleet(options()), 1000, '/five', () => ({}))).toBe(5);
    });

    it('drains no shared limit for a caller over its own, and no caller’s for a refusal by the shared one', async () => {
      const apps = await fleet(options());
      expect(await admitted(apps, 110, '/fair', () => ({ from: '203.0.113.1' }))).toBe(3);
      expect(await admitted(apps, 20, '/fair', (n) => ({ from: `198.51.100.${n}` }))).toBe(7);
      await apps[0].call('/fair', { from: '203.0.113.2' });
      const left = await apps[0].runtime.limiter.inspect('ip', '203.0.113.2');
      expect(left.find(({ budget }) => budget === 'GET /fair|ip')).toMatchObject({ remaining: 3 });
    });
  });

  it('uses a Redis of the limiter’s own, stores no key in clear, and answers 503 from its share without it', async () => {
    const own = await startRedis();
    try {
      const [app] = await fleet(onRedis(redis.url, { namespace: 'split', limiter: { redis: own.url } }));
      await app.call('/plan', as('a-secret-key', { 'x-plan': 'free' }));
      expect([
        (await own.client.keys('*:l1:*')).length,
        await redis.client.keys('*split:l1:*'),
        await own.client.keys('*secret*'),
      ]).toEqual([1, [], []]);
      await own.kill();
      expect([await app.statuses(2, '/one'), (await app.call('/health/ready')).status]).toEqual([
        [200, 503],
        200,
      ]);
      expect((await app.call('/health')).json).toEqual({ status: 'degraded' });
    } finally {
      await own.stop();
    }
  });
});
