import { describeWithRedis, startCluster, startRedis, type TestRedis } from '../support/redis.js';
import { until } from '../support/until.js';
import storedV1 from './fixtures/overrides-v1.json';
import {
  ADAPTERS,
  closeAll,
  policyFile,
  PRESETS,
  startInstance,
  within2s,
  type Instance,
} from './instance.js';

let redis: TestRedis;
let runs = 0;
const notification = (status: string, groupKey: string, labels = {}) => ({
  version: '4',
  status,
  groupKey,
  alerts: [{ status, labels: { alertname: 'PossibleDDoS', ...labels } }],
});

describeWithRedis('operating a fleet', () => {
  beforeAll(async () => void (redis = await startRedis()));
  afterAll(() => redis.stop());
  afterEach(closeAll);

  describe.each(ADAPTERS)('on %s', (adapter) => {
    let options: any;
    let a: Instance;
    let b: Instance;
    beforeEach(async () => {
      options = { redis: redis.url, namespace: `run${++runs}`, policyFile: policyFile(PRESETS) };
      [a, b] = await Promise.all([startInstance(adapter, options), startInstance(adapter, options)]);
    });
    const status = async (instance: Instance, from: string) =>
      (await instance.send('GET /ping', { from })).status;
    const recommended = async (instance: Instance) =>
      (await instance.send('GET /recommendations', { from: `10.0.${runs}.${++sent % 250}` })).body;
    let sent = 0;

    test('either instance shows the traffic, headroom and affected callers of both', async () => {
      const from = '203.0.113.9';
      await a.statuses(8, 'POST /login', { from });
      await b.statuses(4, 'POST /login', { from });
      const sum = (counts: number[]) => counts.reduce((all, one) => all + one);
      const state = await until(
        async () => {
          const now = await a.state();
          return sum(now.timeline.answers.refused) === 7 && now.callers[0].hits === 7 && now;
        },
        { intervalMs: 100 },
      );
      expect(sum(state.timeline.answers.live)).toBe(5);
      expect(state.redis).toBe('up');
      expect(state.instances.map(({ silent }) => silent)).toEqual([false, false]);
      expect(state.callers).toMatchObject([{ dimension: 'ip', caller: from, route: 'POST /login' }]);
      const login = state.routes.find(({ id }) => id === 'POST /login');
      expect(login.perSecond.refused).toBeGreaterThan(0);
      expect(login.limits.find(({ dimension }) => dimension === 'total').headroom).toBe(0.995);
      await b.close();
      expect((await a.state()).instances).toHaveLength(1);
    });

    test('a ban reaches every instance, one without the token and one that starts later too, and is undone', async () => {
      const tokenless = await startInstance(adapter, { ...options, admin: {} });
      const { body } = await a.admin('POST /bans', { caller: '203.0.113.9', reason: 'flood' });
      const later = await startInstance(adapter, options);
      expect(await status(later, '203.0.113.9')).toBe(403);
      for (const instance of [a, b, tokenless])
        await within2s(async () => (await status(instance, '203.0.113.9')) === 403);
      expect(await status(b, '203.0.113.10')).toBe(200);
      await until(async () => (await a.state()).instances.length === 4);
      expect((await b.admin(`DELETE /overrides/${body.overrides[0].id}`)).status).toBe(200);
      for (const instance of [a, b, tokenless])
        await within2s(async () => (await status(instance, '203.0.113.9')) === 200);
      expect((await a.admin('GET /audit')).body.entries).toMatchObject([
        { action: 'undo', by: 'on-call', summary: 'Undone: Ban ip 203.0.113.9' },
        {
          action: 'override',
          by: 'on-call',
          address: '127.0.0.1',
          reason: 'flood',
          summary: 'Ban ip 203.0.113.9',
        },
      ]);
    });

    test('an override keeps the counts, has one spelling, and expires', async () => {
      await a.statuses(2, 'POST /login');
      await a.admin('POST /overrides', { route: 'POST /login', limits: { ip: '4/min' } });
      await a.admin('POST /overrides', {
        route: 'post /login/',
        limits: { ip: '3 / Minute' },
      });
      await within2s(async () => (await b.rates('POST /login', 'ip')) === '3/min');
      expect(await b.statuses(2, 'POST /login')).toEqual([200, 429]);
      expect((await b.state()).overrides).toHaveLength(1);
      await a.admin('POST /overrides', { route: 'POST /login', limits: { ip: '3/min' }, for: '100ms' });
      await until(async () => (await b.rates('POST /login', 'ip')) === '5/min');
      expect(await b.statuses(3, 'POST /login')).toEqual([200, 200, 429]);
    });

    test('a caller is looked up and reset from another instance', async () => {
      expect((await b.statuses(6, 'POST /login')).at(-1)).toBe(429);
      expect((await a.admin('POST /callers/lookup', { caller: '192.0.2.1' })).body.budgets).toContainEqual(
        expect.objectContaining({ rate: '5/min', remaining: 0 }),
      );
      await a.admin('POST /callers/reset', { caller: '192.0.2.1' });
      await within2s(async () => (await b.send('POST /login')).status === 200);
    });

    test("a preset changes limits and features, and an operator's own override beats it", async () => {
      await a.admin('POST /overrides', { limits: { ip: '4/min' } });
      await a.admin('PUT /presets/under-attack');
      await within2s(async () => (await recommended(b)) === 'bestsellers');
      expect(await b.statuses(5, 'GET /ping')).toEqual([200, 200, 200, 200, 429]);
      await a.admin('PUT /features/recommendations', { state: 'restored', for: '1h' });
      await within2s(async () => (await recommended(b)) === 'personal');
      await a.admin('PUT /features/recommendations', { state: 'auto' });
      await within2s(async () => (await recommended(b)) === 'bestsellers');
      await b.admin('DELETE /presets/under-attack');
      await within2s(async () => (await recommended(a)) === 'personal');
    });

    test('a preset holds until the last alert that names it resolves', async () => {
      const label = { spillway_preset: 'under-attack' };
      await a.admin('POST /alerts?preset=under-attack', notification('firing', 'one'));
      await a.admin('POST /alerts?preset=under-attack', notification('firing', 'one'));
      await b.admin('POST /alerts', notification('firing', 'two', label));
      await b.admin('POST /alerts?preset=under-attack', notification('resolved', 'one'));
      expect(await b.rates(undefined, 'ip')).toBe('3/min');
      expect((await b.state()).overrides).toMatchObject([
        { by: 'alertmanager', reason: 'PossibleDDoS', expiresAt: expect.any(Number) },
      ]);
      await a.admin('POST /alerts', notification('resolved', 'two', label));
      await within2s(async () => (await b.rates(undefined, 'ip')) === undefined);
      expect((await a.admin('GET /audit')).body.entries.map(({ action }) => action)).toEqual([
        'undo',
        'undo',
        'override',
        'override',
      ]);
    });

    test("an alert that names an unknown preset does not keep back its group's others", async () => {
      const alerts = ['removed', 'under-attack'].map((name) => ({
        status: 'firing',
        labels: { spillway_preset: name },
      }));
      const { status, body } = await a.admin('POST /alerts', { status: 'firing', alerts });
      expect([status, body.detail]).toEqual([400, expect.stringContaining('"removed" is not a preset')]);
      expect(await a.rates(undefined, 'ip')).toBe('3/min');
    });

    test.each(['nothing', 'older data'])(
      'bans stay as they are when Redis comes back with %s',
      async (what) => {
        const key = `spillway:${options.namespace}:overrides`;
        const [undone, kept] = ['203.0.113.1', '203.0.113.2'];
        const { body } = await a.admin('POST /bans', { caller: undone });
        const older = await redis.client.dumpBuffer(key);
        await a.admin(`DELETE /overrides/${body.overrides[0].id}`);
        await a.admin('POST /bans', { caller: kept });
        const latest = await redis.client.hgetall(key);
        await (what === 'nothing' ? redis.client.del(key) : redis.client.restore(key, 0, older, 'REPLACE'));
        await until(async () => expect(await redis.client.hgetall(key)).toEqual(latest) ?? true);
        const fresh = await startInstance(adapter, options);
        for (const one of [a, b, fresh])
          await within2s(
            async () => (await status(one, undone)) === 200 && (await status(one, kept)) === 403,
          );
        expect([...a.notices, ...b.notices].join()).toContain('written them again');
      },
    );

    test('the queue is paused on one instance and resumed on another', async () => {
      const [c, d] = await Promise.all([0, 1].map(() => startInstance(adapter, { ...options, queue: true })));
      await until(async () => !(await c.state()).queue.unavailable);
      expect((await c.admin('POST /queue/pause')).body.paused).toBe(true);
      await until(async () => (await d.send('POST /orders')).status === 202);
      expect((await d.state()).queue).toMatchObject({ paused: true, depth: 1 });
      expect(await d.metrics()).toMatch(/^spillway_queue_depth 1$/m);
      await d.admin('POST /queue/resume');
      await until(async () => (await c.state()).queue.depth === 0, { intervalMs: 100 });
    });
  });

  test('opens overrides stored in format 1, past one for a removed route and one in a later format', async () => {
    await redis.client.hset('spillway:stored:overrides', storedV1);
    const a = await startInstance('express', {
      redis: redis.url,
      namespace: 'stored',
      policyFile: policyFile(PRESETS),
    });
    expect(await a.statuses(3, 'POST /login')).toEqual([200, 200, 429]);
    expect((await a.send('GET /ping', { from: '198.51.100.7' })).status).toBe(403);
    expect((await a.send('GET /recommendations')).body).toBe('bestsellers');
    expect(await a.rates(undefined, 'ip')).toBe('500/s,5000/min');
    const { routes, overrides } = (await a.admin('GET /policy')).body;
    expect(routes.find(({ id }) => id === 'GET /ping').priority).toBe('low');
    expect(overrides.filter(({ dormant }) => dormant)).toMatchObject([{ route: 'GET /removed' }]);
    await a.admin('POST /bans', { caller: '198.51.100.7', reason: 'again' });
    expect(await redis.client.hkeys('spillway:stored:overrides')).toHaveLength(Object.keys(storedV1).length);
    await a.close();
    const keys = await redis.client.keys('spillway:stored:[^{]*');
    const ttls = await Promise.all(keys.map((key) => redis.client.pttl(key)));
    expect(keys.filter((_key, index) => ttls[index] === -1).sort()).toEqual([
      'spillway:stored:audit',
      'spillway:stored:overrides',
    ]);
  });

  test('without its Redis an instance keeps its bans, shows itself, and refuses changes', async () => {
    const own = await startRedis();
    try {
      const a = await startInstance('fastify', { redis: own.url, namespace: 'lost', queue: true });
      const { overrides } = (await a.admin('POST /bans', { caller: '203.0.113.8' })).body;
      await a.admin('POST /bans', { caller: '203.0.113.9' });
      await own.client.config('SET', 'maxmemory', '1');
      expect((await a.admin('POST /bans', { caller: '203.0.113.10' })).body).toMatchObject({
        status: 503,
        detail: expect.stringContaining('OOM'),
      });
      expect((await a.state()).redis).toBe('up');
      await a.admin(`DELETE /overrides/${overrides[0].id}`);
      expect((await a.send('GET /ping', { from: '203.0.113.8' })).status).toBe(200);
      await own.kill();
      const state = await until(async () => {
        const now = await a.state();
        return now.redis === 'down' && now;
      });
      expect(state.instances).toHaveLength(1);
      expect((await a.send('GET /ping', { from: '203.0.113.9' })).status).toBe(403);
      for (const line of ['POST /bans', 'POST /callers/reset']) {
        expect((await a.admin(line, { caller: '203.0.113.10' })).status).toBe(503);
      }
      expect((await a.admin('POST /queue/pause')).status).toBe(503);
      expect((await a.metrics()).match(/^spillway_queue.*/gm)).toEqual(['spillway_queue_available 0']);
      expect(await a.metrics()).toMatch(/^spillway_redis_up\{role="fleet"\} 0$/m);
    } finally {
      await own.stop();
    }
  });

  test('works on a Cluster', async () => {
    const cluster = await startCluster();
    try {
      const options = { redis: cluster.target, namespace: 'cluster' };
      const [a, b] = await Promise.all(ADAPTERS.map((adapter) => startInstance(adapter, options)));
      await until(async () => (await a.admin('POST /bans', { caller: '203.0.113.0/24' })).status === 200);
      await within2s(async () => (await b.send('GET /ping', { from: '203.0.113.77' })).status === 403);
      await until(async () => (await a.state()).instances.length === 2);
      expect((await b.admin('GET /forecast')).status).toBe(200);
      await closeAll();
    } finally {
      await cluster.stop();
    }
  });
});
