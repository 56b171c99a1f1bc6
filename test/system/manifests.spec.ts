// No container runs here. These check that the files are well formed and agree with the app and each other.
import { existsSync } from 'node:fs';
import { parseAllDocuments } from 'yaml';
import { findProgram } from '../../scripts/programs.mjs';
import { run } from '../../scripts/run.mjs';
import { send } from '../support/app.js';
import { until } from '../support/until.js';
import { buildFixtureApp, startFixtureApp } from './support/fixture-app.js';
import { shipped, Stage } from './support/stage.js';

const stage = new Stage();
afterAll(() => stage.clear());

describe('deploy/docker-compose.yml', () => {
  const config = (SPILLWAY_ADMIN_TOKEN: string) =>
    run(findProgram('docker-compose'), ['-f', 'deploy/docker-compose.yml', 'config', '--format=json'], {
      env: { SPILLWAY_ADMIN_TOKEN },
    });

  test('is valid, and has the hosts and files that the other files name', async () => {
    const { services } = JSON.parse(await config('an-admin-token-for-the-tests'));
    const files = ['nginx/nginx.conf', 'prometheus/prometheus.yml', 'prometheus/alertmanager.yml'];
    const text = files.map(shipped).join('\n') + JSON.stringify(services['shop-1'].environment);
    const hosts = new Set(text.match(/[a-z][\w-]+(?=:\d{4}\b)/g));
    expect([...hosts, 'nginx', 'prometheus'].toSorted()).toEqual(Object.keys(services).toSorted());

    const all = Object.values<any>(services);
    const mounted = all.flatMap(({ volumes = [] }) => volumes).filter(({ type }) => type === 'bind');
    expect(mounted.filter(({ source }) => !existsSync(source))).toEqual([]);
    expect(all.flatMap(({ ports = [] }) => ports.map((port) => `${port.host_ip}:${port.target}`))).toEqual([
      '127.0.0.1:8080',
      '127.0.0.1:9090',
    ]);
  });

  test('asks for an admin token', async () => {
    await expect(config('')).rejects.toThrow(/SPILLWAY_ADMIN_TOKEN.*openssl/);
  });
});

test('of the Kubernetes probes, only readiness fails while a real app drains', async () => {
  const pod = parseAllDocuments(shipped('kubernetes/shop.yaml'))[0].toJS().spec.template.spec;
  const { startupProbe, livenessProbe, readinessProbe } = pod.containers[0];
  const app = await stage.keep(startFixtureApp(buildFixtureApp(), {}));
  const statuses = () =>
    Promise.all(
      [startupProbe, livenessProbe, readinessProbe].map(
        async ({ httpGet }) => (await send(app.url + httpGet.path)).status,
      ),
    );
  expect(await statuses()).toEqual([200, 200, 200]);

  app.signal('SIGTERM');
  await until(async () => (await statuses()).includes(503));
  expect(await statuses()).toEqual([200, 200, 503]);
});
