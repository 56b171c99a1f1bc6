import { send } from '../../support/app.js';
import { until } from '../../support/until.js';
import type { startFixtureApp } from './fixture-app.js';

type App = Awaited<ReturnType<typeof startFixtureApp>>;

/** SIGTERM during a request: readiness fails, requests are still served, and then resources close, once. */
export async function expectOrderlyShutdown(app: App): Promise<void> {
  const underWay = send(`${app.url}/work/2000`, { method: 'POST' });
  await until(() => app.output().includes('Long work began'));
  app.signal('SIGTERM');

  await until(async () => (await send(`${app.url}/health/ready`)).status === 503);
  expect((await send(`${app.url}/health/live`)).status).toBe(200);
  expect(await send(`${app.url}/work/0`, { method: 'POST' })).toMatchObject({
    status: 201,
    headers: { connection: 'close' },
  });
  expect((await underWay).status).toBe(201);

  await app.exited;
  expect(app.output().match(/Resources closed/g)).toHaveLength(1);
  expect(app.output()).not.toContain('ERROR');
}
