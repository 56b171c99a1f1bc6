import { mkdirSync, renameSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { ADAPTERS, closeAll, policyFile, startInstance, within2s } from './instance.js';

const loginAt = (rate: string) => `routes:\n  POST /login:\n    limits: { ip: ${rate} }\n`;

afterEach(closeAll);

describe.each(ADAPTERS)('the policy file on %s', (adapter) => {
  test('merges by dimension, keeps the key under a bare rate, and loses to an override', async () => {
    const text =
      '\uFEFFroutes:\r\n  post /login:\r\n    limits: { account: 2 / Minute }\r\ndeny: { ip: 198.51.100.0/24 }\r\n';
    const app = await startInstance(adapter, { policyFile: policyFile(text) });
    const login = async (username: string, from: string) =>
      (await app.send('POST /login', { from, body: { username } })).status;
    expect([
      await login('a', '10.0.0.1'),
      await login('a', '10.0.0.2'),
      await login('a', '10.0.0.3'),
      await login('b', '10.0.0.3'),
    ]).toEqual([200, 200, 429, 200]);
    expect(await app.rates('POST /login', 'ip')).toBe('5/min');
    await app.admin('POST /overrides', { route: 'POST /login', limits: { account: '3/min' } });
    await app.admin('POST /bans', { caller: '10.0.0.9' });
    expect([await login('a', '10.0.0.4'), await login('a', '10.0.0.5')]).toEqual([200, 429]);
    expect([await login('c', '198.51.100.1'), await login('c', '10.0.0.9')]).toEqual([403, 403]);
  });

  test('an edit applies and counters survive it; a bad edit keeps the last good policy', async () => {
    const file = policyFile(loginAt('4/min'));
    const app = await startInstance(adapter, { policyFile: file });
    await app.statuses(2, 'POST /login');
    writeFileSync(file, loginAt('3/min'));
    await within2s(async () => (await app.rates('POST /login', 'ip')) === '3/min');
    writeFileSync(file, `${loginAt('9/min')}  GET /nowhere: { priority: low }\n`);
    const message = await within2s(async () => (await app.state()).file.error);
    expect(message).toContain(`${file}, line 4: routes.GET /nowhere`);
    expect(app.notices).toContain(`Kept the last good policy. ${message}`);
    expect(await app.metrics()).toMatch(/^spillway_policy_file_valid 0$/m);
    expect(await app.statuses(2, 'POST /login')).toEqual([200, 429]);
  });
});

test('follows a rename and a Kubernetes symlink swap, and outlasts a file that is emptied or removed', async () => {
  const file = policyFile('');
  const inFolder = (...names: string[]) => join(dirname(file), ...names);
  const publish = (version: string, rate: string) => {
    mkdirSync(inFolder(version));
    writeFileSync(inFolder(version, 'spillway.yaml'), loginAt(rate));
    symlinkSync(version, inFolder('..data_tmp'));
    renameSync(inFolder('..data_tmp'), inFolder('..data'));
  };
  publish('..v1', '1/min');
  rmSync(file);
  symlinkSync('..data/spillway.yaml', file);
  const app = await startInstance('express', { policyFile: file });
  const enforces = (rate: string) => within2s(async () => (await app.rates('POST /login', 'ip')) === rate);
  const complains = (words: string) => within2s(async () => (await app.state()).file.error.includes(words));
  publish('..v2', '2/min');
  await enforces('2/min');
  writeFileSync(file, '');
  await complains('is empty');
  rmSync(file);
  await complains('there is no file');
  await enforces('2/min');
  writeFileSync(inFolder('next'), loginAt('3/min'));
  renameSync(inFolder('next'), file);
  await enforces('3/min');
  expect((await app.state()).file.error).toBeUndefined();
});

test.each([
  ['routes:\n  GET /ping:\n  get /ping/:\n', 'line 3: routes.get /ping/: is the same route as "GET /ping"'],
  ['limits:\n  ip: 5/min\n  tenant: 5/min\n', 'line 3: limits.tenant'],
  ['features:\n  search: { priority: low }\n', 'line 2: features.search: "search" is not a feature'],
  [
    'presets:\n  calm:\n    routes:\n      GET /nowhere: { priority: low }\n',
    'line 4: presets.calm.routes.GET /nowhere',
  ],
  [
    'presets:\n  calm:\n    degrade:\n      - recommendations\n      - search\n',
    'line 5: presets.calm.degrade.1',
  ],
])('a bad file stops boot: %j', async (text, message) => {
  await expect(startInstance('express', { policyFile: policyFile(text) })).rejects.toThrow(message);
});
