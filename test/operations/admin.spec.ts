import { readFileSync, writeFileSync } from 'node:fs';
import { runCli } from '../../libs/cli/cli.js';
import { SpillwayRuntime } from '../../libs/nest/runtime.js';
import { until } from '../support/until.js';
import { ADAPTERS, closeAll, policyFile, PRESETS, startInstance, TOKEN, type Instance } from './instance.js';

afterEach(closeAll);

describe.each(ADAPTERS)('the admin API on %s, without Redis', (adapter) => {
  let app: Instance;
  beforeEach(async () => void (app = await startInstance(adapter, { policyFile: policyFile(PRESETS) })));

  test('a missing or wrong token is a 401, then a 429 for that address, and the right one still passes', async () => {
    const wrong = { headers: { authorization: `Bearer ${TOKEN}x` } };
    const first = await app.send('POST /spillway/api/bans', { body: { caller: '203.0.113.9' } });
    expect([first.status, first.headers.get('www-authenticate')]).toEqual([401, 'Bearer']);
    expect((await app.send('GET /metrics')).status).toBe(401);
    expect(await app.statuses(19, 'GET /spillway/api/nothing', wrong)).toEqual([...Array(18).fill(401), 429]);
    expect(Number((await app.send('GET /metrics', wrong)).headers.get('retry-after'))).toBeGreaterThan(0);
    expect((await app.send('GET /spillway/api/state', { ...wrong, from: '192.0.2.2' })).status).toBe(401);
    expect(await app.state()).toMatchObject({ redis: 'none', overrides: [], instances: [{ silent: false }] });
  });

  test('answers under overload, and to an operator who has banned their own address', async () => {
    await app.admin('POST /bans', { caller: '192.0.2.1' });
    app.app.get(SpillwayRuntime).admission.force(true);
    expect((await app.send('GET /ping', { from: '192.0.2.2' })).status).toBe(503);
    expect((await app.state()).instances).toMatchObject([{ shedding: true }]);
    expect((await app.send('GET /spillway')).status).toBe(200);
  });

  test('goes on showing a banned caller that keeps calling', async () => {
    await app.admin('POST /bans', { caller: '203.0.113.0/24' });
    expect(await app.statuses(3, 'POST /login', { from: '203.0.113.9' })).toEqual([403, 403, 403]);
    const { callers } = (await app.admin('GET /state')).body;
    expect(callers).toMatchObject([{ caller: '203.0.113.9', route: 'POST /login', hits: 3, denied: true }]);
  });

  test('bans a caller by the key that the state shows, or by any spelling of its address', async () => {
    const login = { body: { username: 'a long name with <b>markup</b> and ünïcode' } };
    for (let index = 1; index <= 11; index++)
      await app.send('POST /login', { ...login, from: `10.0.0.${index}` });
    await app.statuses(6, 'POST /login', { from: '2001:db8:0:1::a' });
    const { callers } = await app.state();
    expect(callers.map(({ dimension }) => dimension).sort()).toEqual(['account', 'ip']);
    for (const { dimension, caller } of callers) await app.admin('POST /bans', { dimension, caller });
    expect((await app.send('POST /login', login)).status).toBe(403);
    expect((await app.send('GET /ping', { from: '2001:db8:0:1::b' })).status).toBe(403);
    expect((await app.admin('POST /callers/lookup', { caller: '2001:DB8:0:1::c' })).body).toMatchObject({
      ban: { kind: 'ban' },
      budgets: expect.arrayContaining([expect.objectContaining({ rate: '5/min', remaining: 0 })]),
    });
  });

  test('says which limit or other cause is refusing a route, and where a limited account was tried from', async () => {
    await app.admin('POST /overrides', { limits: { ip: '7/min' } });
    await app.admin('POST /overrides', { route: 'POST /login', limits: { account: '1/min' } });
    await app.admin('POST /bans', { caller: '192.0.2.9' });
    await app.statuses(2, 'POST /login', { from: '192.0.2.7', body: { username: 'alice' } });
    await app.statuses(6, 'GET /products/1', { from: '192.0.2.8' });
    await app.send('GET /ping', { from: '192.0.2.9' });
    const counted = (wanted: (ping: any) => boolean) =>
      until(async () => {
        const state = await app.state();
        return wanted(state.routes.find(({ id }) => id === 'GET /ping')) && state;
      });
    const state = await counted((ping) => ping.causes.denied > 0);
    expect(state.limits).toMatchObject([{ dimension: 'ip', hitsPerSecond: 0 }]);
    expect(state.routes.find(({ id }) => id === 'GET /products/:id').limits[0].hitsPerSecond).toBeGreaterThan(
      0,
    );
    expect(state.callers).toContainEqual(expect.objectContaining({ label: 'alice', address: '192.0.2.7' }));
    await app.statuses(8, 'GET /ping');
    expect((await counted((ping) => ping.moduleHits.ip > 0)).limits[0].hitsPerSecond).toBeGreaterThan(0);
  });

  test('keeps no more than the start of a long key, which may be a secret', async () => {
    const user = 'key_0123456789abcdef0123456789abcdef';
    await app.admin('POST /bans', { dimension: 'user', caller: user });
    expect((await app.send('GET /me', { headers: { 'x-user': user } })).status).toBe(403);
    const shown = JSON.stringify([await app.state(), await app.admin('GET /audit'), app.notices]);
    expect(shown).toContain('Ban user key_0123…');
    expect(shown).not.toContain(user);
    const { body } = await app.admin('POST /bans', { dimension: 'user', caller: 'two\nlines' });
    expect(body.overrides[0].summary).toBe('Ban user two?lines');
  });

  test('says what is wrong with a bad request, and changes nothing', async () => {
    const cases: [string, unknown, number, string][] = [
      ['POST /overrides', { route: 'POST /logn', limits: { ip: '1/s' } }, 400, 'POST /logn'],
      ['POST /overrides', { limits: { ip: '1/s', tenant: '1/s' } }, 400, 'tenant'],
      ['POST /overrides', { limits: { ip: 'fast' } }, 400, '"fast" is not a rate'],
      ['POST /overrides', { limits: { ip: '1/s' }, for: 60 }, 400, 'for: must be a duration'],
      ['POST /overrides', { limits: { ip: '1/s' }, ttl: '1h' }, 400, 'ttl: is not a known option'],
      ['POST /overrides', { priority: 'low' }, 400, 'needs a route'],
      ['POST /overrides', {}, 400, 'give limits or a priority'],
      ['POST /overrides', '{"limits":', 400, 'not JSON'],
      ['POST /overrides', ' '.repeat(4 * 1024 * 1024 + 1), 413, '4 MiB'],
      ['POST /bans', { caller: '203.0.113' }, 400, '203.0.113'],
      ['POST /bans', { dimension: 'total', caller: 'x' }, 400, 'total'],
      ['POST /callers/lookup', { caller: 'nobody' }, 400, 'nobody'],
      ['POST /callers/reset', { dimension: 'usr', caller: 'x' }, 400, 'usr'],
      ['PUT /presets/constructor', {}, 400, 'is not a preset; there are under-attack'],
      ['DELETE /presets/under-attack', undefined, 404, 'not in force'],
      ['PUT /features/search', { state: 'degraded' }, 400, '"search" is not a feature'],
      ['POST /alerts', { status: 'firing', alerts: [] }, 400, 'name a preset'],
      ['POST /queue/pause', undefined, 409, 'no queue'],
      ['DELETE /overrides/%zz', undefined, 404, 'not in force'],
      ['DELETE /state', undefined, 405, 'GET'],
      ['GET /nothing', undefined, 404, '/state'],
    ];
    for (const [line, body, status, detail] of cases) {
      expect([line, (await app.admin(line, body)).body]).toMatchObject([
        line,
        { status, detail: expect.stringContaining(detail) },
      ]);
    }
    expect((await app.state()).overrides).toEqual([]);
    expect((await app.admin('GET /audit')).body.entries).toEqual([]);
  });

  test('serves the dashboard without data in it, under a strict content policy', async () => {
    const { status, headers, body } = await app.send('GET /spillway/');
    expect([status, headers.get('content-encoding')]).toEqual([200, 'gzip']);
    expect(headers.get('content-security-policy')).toMatch(/^default-src 'none'; script-src 'sha256-[^ ]+';/);
    expect(body).toContain('<title>Spillway</title>');
    expect(body).not.toContain(TOKEN);
    expect((await app.send('GET /spillway', { headers: { 'accept-encoding': 'identity' } })).body).toBe(body);
  });

  test('`spillway check --against` has the app check the names in a file', async () => {
    const file = policyFile('routes:\n  post /login: { priority: high }\n');
    const lines: string[] = [];
    const check = (token: string) =>
      runCli(['check', file, '--against', app.url], token, { log() {}, error: (line) => lines.push(line) });
    expect(await check(TOKEN)).toBe(0);
    writeFileSync(file, `${readFileSync(file, 'utf8')}  GET /logout: { priority: low }\n`);
    expect([await check(TOKEN), await check('wrong')]).toEqual([1, 2]);
    expect(lines).toEqual([
      expect.stringContaining(`${file}, line 3: routes.GET /logout`),
      expect.stringContaining('401'),
    ]);
  });
});

test('with no token there is no admin API, dashboard or metrics page', async () => {
  const app = await startInstance('express', { admin: { token: '' }, policyFile: policyFile(PRESETS) });
  for (const path of ['/spillway', '/spillway/api/state', '/metrics'])
    expect((await app.send(`GET ${path}`)).status).toBe(404);
});
