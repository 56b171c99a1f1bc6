import { cpSync, existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { startRedisServer } from '../../scripts/redis-server.mjs';
import { fromRoot } from '../../scripts/root.mjs';
import { run } from '../../scripts/run.mjs';
import { ADAPTERS, send } from '../support/app.js';
import { until } from '../support/until.js';
import { FIXTURE, startFixtureApp } from './support/fixture-app.js';
import { expectOrderlyShutdown } from './support/shutdown-cases.js';
import { Stage } from './support/stage.js';

const INSTALL_TIMEOUT_MS = 600_000;
const HEAVY = ['bullmq', 'ioredis', 'prom-client', 'yaml'];
const manifest = JSON.parse(readFileSync(fromRoot('package.json'), 'utf8'));
const oldestNest = /[\d.]+/.exec(manifest.peerDependencies['@nestjs/core'])![0];

const APPS = [
  {
    name: `Nest ${oldestNest} and CommonJS`,
    type: 'commonjs',
    nest: oldestNest,
    typescript: '5',
    nodeFlags: [],
    jest: { transform: { '\\.ts$': 'ts-jest' } },
  },
  {
    name: 'Nest 12 and ES modules',
    type: 'module',
    nest: '12',
    typescript: '6',
    nodeFlags: ['--experimental-vm-modules'],
    jest: { transform: { '\\.ts$': ['ts-jest', { useESM: true }] }, extensionsToTreatAsEsm: ['.ts'] },
  },
];

const stage = new Stage();
const repository = join(stage.dir, 'repository');
let tarball: string;
let files: string[];

const install = (cwd: string, ...packages: string[]) =>
  run(
    'npm',
    ['install', '--no-legacy-peer-deps', '--prefer-offline', '--no-audit', '--no-fund', ...packages],
    { cwd },
  );

/** A repository of the working tree, so that both ways to install hold the same code. */
async function commitWorkingTree(): Promise<void> {
  const listed = await run('git', ['ls-files', '-z', '--cached', '--others', '--exclude-standard']);
  for (const file of listed.split('\0')) {
    if (file && existsSync(fromRoot(file))) cpSync(fromRoot(file), join(repository, file));
  }
  const settings = ['user.name=test', 'user.email=test@example.com', 'commit.gpgsign=false'].flatMap(
    (one) => ['-c', one],
  );
  for (const args of [['init'], ['add', '.'], ['commit', '--message=Working tree']]) {
    await run('git', [...settings, ...args], { cwd: repository });
  }
}

beforeAll(async () => {
  await Promise.all([commitWorkingTree(), run('npm', ['pack', '--pack-destination', stage.dir])]);
  tarball = join(stage.dir, `${manifest.name}-${manifest.version}.tgz`);
  files = (await run('tar', ['-tzf', tarball]))
    .trim()
    .split('\n')
    .map((file) => file.replace('package/', ''));
});
afterAll(() => stage.clear(), 60_000);

describe('the tarball', () => {
  test('is clean under publint', async () => {
    expect(await run('npx', ['publint', '--strict', tarball])).toContain('All good');
  });

  test('has types that resolve in every mode, node10 included', async () => {
    expect(await run('npx', ['attw', tarball])).toContain('No problems found');
  });

  test('holds the library, and no shop or test code', () => {
    const library = /^dist\/(esm|cjs)\/(core|nest|client|cli)\/.*\.(js|d\.ts)$/;
    const beside = /^(LICENSE|README\.md|CHANGELOG\.md|policy\.schema\.json|(dist\/cjs\/)?package\.json)$/;
    expect(files).toContain('dist/cjs/nest/index.js');
    expect(files.filter((file) => !library.test(file) && !beside.test(file))).toEqual([]);
    expect(files.filter((file) => /spec|shop|fixture|support/.test(file.replace('inspect', '')))).toEqual([]);
  });
});

describe.each(APPS)('a new app on $name', ({ type, nest, typescript, nodeFlags, jest }) => {
  const cwd = join(stage.dir, type);
  const node = (args: string[], env = {}) => run(process.execPath, args, { cwd, env });
  const startRedis = () => stage.keep(startRedisServer({ durable: true }));
  const start = async (env: Record<string, string>) =>
    stage.keep(
      startFixtureApp(join(cwd, 'dist/main.js'), {
        REDIS_URL: (await startRedis()).url,
        DELAY: '1ms',
        ...env,
      }),
    );

  beforeAll(async () => {
    mkdirSync(cwd);
    cpSync(FIXTURE, cwd, { recursive: true });
    const nestPackages = ['common', 'core', 'platform-express', 'platform-fastify', 'testing'];
    const dependencies = {
      ...Object.fromEntries(nestPackages.map((name) => [`@nestjs/${name}`, nest])),
      '@types/node': '20',
      'reflect-metadata': '0.2',
      'ts-jest': '29',
      jest: '30',
      rxjs: '7',
      typescript,
    };
    const sources = {
      rootDir: 'src',
      testRegex: 'e2e-spec\\.ts$',
      moduleNameMapper: { '^(\\./.*)\\.js$': '$1' },
    };
    const app = { private: true, type, dependencies, jest: { ...jest, ...sources } };
    writeFileSync(join(cwd, 'package.json'), JSON.stringify(app));
    await install(cwd);
    await install(cwd, tarball);
    await node(['node_modules/typescript/bin/tsc']);
  }, INSTALL_TIMEOUT_MS);

  async function expectToWork(ADAPTER: string): Promise<void> {
    const app = await start({ ADAPTER });
    const twice = (path: string, method = 'GET') =>
      Promise.all([0, 1].map(() => send(app.url + path, { method })));

    expect((await twice('/limited')).map(({ status }) => status)).toEqual([200, 200]);
    expect((await send(`${app.url}/limited`)).status).toBe(429);

    await send(`${app.url}/cached`);
    expect(await send(`${app.url}/cached`)).toMatchObject({
      rung: expect.stringMatching(/cached|stale/),
      text: '{"reads":1}',
    });

    const { headers } = (await twice('/deferred/0', 'POST')).find(({ status }) => status === 202)!;
    const outcome = await until(async () => (await send(app.url + headers.location)).json.response);
    expect(outcome).toMatchObject({ status: 201, body: { pid: app.pid } });

    expect((await send(`${app.url}/health`)).status).toBe(200);
    expect(await app.stop()).toEqual({ code: 0, signal: null });
  }

  test.each(ADAPTERS)('limits, caches, defers and answers /health on %s', expectToWork);

  test('passes under its own jest', async () => {
    const output = await node([...nodeFlags, 'node_modules/jest/bin/jest.js'], {
      REDIS_URL: (await startRedis()).url,
    });
    expect(output).toMatch(/Tests: +\d+ passed/);
  });

  test('loads heavy packages only when it uses them', async () => {
    const lean: string[] = JSON.parse(await node(['dist/lean.js']));
    expect(lean).toContain('nestjs-spillway');
    expect(lean.filter((name) => [...HEAVY, '@nestjs/terminus'].includes(name))).toEqual([]);

    const full = await start({
      SPILLWAY_ADMIN_TOKEN: 'an-admin-token-for-the-tests',
      POLICY_FILE: fromRoot('deploy/policy.yaml'),
    });
    expect((await send(`${full.url}/packages`)).json).toEqual(expect.arrayContaining(HEAVY));
    await full.stop();
  });

  test('drains before its resources close, with enableShutdownHooks too', async () => {
    await expectOrderlyShutdown(await start({ SHUTDOWN_HOOKS: 'first', DELAY: '1s' }));
  });

  test('has the spillway command', async () => {
    const output = await run(
      'npx',
      ['--no', 'spillway', 'check', '--print', fromRoot('deploy/policy.yaml')],
      { cwd },
    );
    expect(output).toContain('under-attack');
  });

  test(
    'installs from a git URL too',
    async () => {
      await run('npm', ['uninstall', '--no-audit', '--no-fund', manifest.name], { cwd });
      await install(cwd, `git+file://${repository}`);
      await node(['node_modules/typescript/bin/tsc']);
      await expectToWork('express');
    },
    INSTALL_TIMEOUT_MS,
  );
});
