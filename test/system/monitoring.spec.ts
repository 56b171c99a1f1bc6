import { join } from 'node:path';
import { readFileSync } from 'node:fs';
import { parse } from 'yaml';
import { findProgram, TOOLS } from '../../scripts/programs.mjs';
import { startRedisServer } from '../../scripts/redis-server.mjs';
import { fromRoot } from '../../scripts/root.mjs';
import { run } from '../../scripts/run.mjs';
import { send } from '../support/app.js';
import { until } from '../support/until.js';
import { buildFixtureApp, startFixtureApp } from './support/fixture-app.js';
import { freeAddress, shipped, shopAddresses, Stage } from './support/stage.js';

const TOKEN = 'an-admin-token-for-the-tests';
const PATIENTLY = { timeoutMs: 60_000, intervalMs: 250 };
const { rules } = parse(shipped('prometheus/rules.yml')).groups[0];

/** Debian's build reads its templates from /usr/share, so an unpacked one gets a private view of that folder. */
function alertmanagerCommand(): string[] {
  const program = findProgram('prometheus-alertmanager');
  if (!program.startsWith(TOOLS)) return ['prometheus-alertmanager'];
  const script = 'mount --bind "$0" /usr/share && exec "$@"';
  return [
    'unshare',
    '--map-root-user',
    '--mount',
    'sh',
    '-c',
    script,
    join(program, '../../usr/share'),
    program,
  ];
}

describe('the alert rules', () => {
  test('pass their unit tests', async () => {
    const output = await run(findProgram('promtool'), ['test', 'rules', 'deploy/prometheus/rules.test.yml']);
    expect(output).toContain('SUCCESS');
  });

  test.each(rules)('$alert has a unit test, a runbook entry and its receivers', async ({ alert, labels }) => {
    expect(shipped('prometheus/rules.test.yml')).toContain(`alertname: ${alert}\n`);
    expect(readFileSync(fromRoot('docs/runbook.md'), 'utf8')).toContain(`\n## ${alert}\n`);

    const preset = labels.spillway_preset;
    if (preset) expect(parse(shipped('policy.yaml')).presets).toHaveProperty(preset);
    const pairs = Object.entries<string>(labels).map(([name, value]) => `${name}=${value}`);
    const args = ['config', 'routes', 'test', '--config.file=deploy/prometheus/alertmanager.yml', ...pairs];
    expect((await run(findProgram('amtool'), args)).split('\n')).toContain(
      preset ? 'spillway,on-call' : 'on-call',
    );
  });
});

describe('Prometheus and Alertmanager, watching two apps', () => {
  const stage = new Stage();
  let apps: { url: string }[];
  let prometheus: string;

  async function query(expression: string): Promise<{ value: [number, string] }[]> {
    const { json } = await send(`http://${prometheus}/api/v1/query?query=${encodeURIComponent(expression)}`);
    if (json.status !== 'success') throw new Error(`${expression}: ${json.error}`);
    return json.data.result;
  }

  beforeAll(async () => {
    const redis = await stage.keep(startRedisServer({ durable: true }));
    const main = buildFixtureApp();
    const env = {
      REDIS_URL: redis.url,
      SPILLWAY_ADMIN_TOKEN: TOKEN,
      POLICY_FILE: fromRoot('deploy/policy.yaml'),
      DELAY: '1ms',
    };
    apps = await Promise.all(
      ['express', 'fastify'].map((ADAPTER) => stage.keep(startFixtureApp(main, { ...env, ADAPTER }))),
    );
    const shared = {
      ...shopAddresses(apps),
      '/run/secrets/spillway-admin-token': stage.write('token', `${TOKEN}\n`),
    };

    const alertmanager = await freeAddress();
    const [program, ...args] = alertmanagerCommand();
    await stage.start(
      program,
      [
        ...args,
        `--config.file=${stage.copy('prometheus/alertmanager.yml', shared)}`,
        `--storage.path=${join(stage.dir, 'alertmanager')}`,
        `--web.listen-address=${alertmanager}`,
        '--cluster.listen-address=',
      ],
      (output) => output.includes('Listening on'),
    );

    prometheus = await freeAddress();
    const own = { 'alertmanager:9093': alertmanager, '/etc/prometheus': fromRoot('deploy/prometheus') };
    await stage.start(
      'prometheus',
      [
        `--config.file=${stage.copy('prometheus/prometheus.yml', { ...shared, ...own })}`,
        `--storage.tsdb.path=${join(stage.dir, 'prometheus')}`,
        `--web.listen-address=${prometheus}`,
      ],
      (output) => output.includes('Server is ready'),
    );
  });
  afterAll(() => stage.clear());

  test('an alert applies its preset on every instance, and lifts it afterwards', async () => {
    const press = (value: number) =>
      Promise.all(apps.map(({ url }) => send(`${url}/pressure/${value}`, { method: 'PUT' })));
    const policies = () =>
      Promise.all(
        apps.map(
          async ({ url }) => (await send(`${url}/work/0`, { method: 'POST' })).headers['ratelimit-policy'],
        ),
      );
    expect(await policies()).toEqual([undefined, undefined]);

    await press(1);
    await until(async () => (await policies()).every((policy) => policy === '"ip";q=50;w=1'), PATIENTLY);
    const audit = await send(`${apps[0].url}/spillway/api/audit`, {
      headers: { authorization: `Bearer ${TOKEN}` },
    });
    expect(audit.text).toContain('SpillwayOverloaded');

    await press(0);
    await until(async () => (await policies()).every((policy) => policy === undefined), PATIENTLY);
  });

  test('every query of the Grafana dashboard, and every metric of the rules, has data', async () => {
    const { panels, templating } = JSON.parse(shipped('grafana/dashboard.json'));
    const expressions: string[] = [
      ...panels.flatMap(({ targets }) => targets.map(({ expr }) => expr)),
      /^label_values\((\w+), job\)$/.exec(templating.list[1].query)![1],
      ...rules.map(({ expr }) => /\b(?:\w+_total|spillway_\w+|up)\b(?:\{.*?\})?/.exec(expr)![0]),
    ].map((text) => text.replaceAll('$job', 'shop').replaceAll('$__rate_interval', '1m'));

    const { url } = apps[0];
    for (let round = 0; round < 3; round++) {
      await Promise.all([
        send(`${url}/limited`),
        send(`${url}/cached`),
        send(`${url}/deferred/0`, { method: 'POST' }),
      ]);
    }
    await until(async () => {
      for (const expression of expressions) {
        const hasData = (await query(expression)).some(({ value }) => value[1] !== 'NaN');
        if (!hasData) throw new Error(`No data for ${expression}`);
      }
      return true;
    }, PATIENTLY);
  });
});
