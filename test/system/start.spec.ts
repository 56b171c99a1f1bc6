import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { startProcess } from '../../scripts/process.mjs';
import { root } from '../../scripts/root.mjs';
import { run } from '../../scripts/run.mjs';
import { until } from '../support/until.js';

const dataDir = mkdtempSync(join(tmpdir(), 'spillway-start-'));
const env = {
  PORT: '0',
  HOST: '',
  DATA_DIR: dataDir,
  REDIS_URL: '',
  QUEUE_REDIS_URL: '',
  SAMPLE_PASSWORD: '',
};
const stops: (() => Promise<unknown>)[] = [];

async function npmStart() {
  const ready = (output: string) => output.includes('Ctrl-C');
  const npm = await startProcess('npm', ['start'], { cwd: root, env, ready, timeoutMs: 120_000 });
  stops.push(() => npm.stop());
  return {
    url: /The shop is at (\S+)\. /.exec(npm.output())![1],
    commands: npm
      .output()
      .match(/^ {2}(curl|TOKEN=|for ).*/gm)
      .join('\n'),
    /** A terminal signals the whole process group. */
    ctrlC: () => (process.kill(-npm.pid!, 'SIGINT'), npm.exited),
  };
}

afterAll(async () => {
  for (const stop of stops) await stop();
  rmSync(dataDir, { recursive: true });
});

it('prints commands that work, stops on Ctrl-C, and keeps accepted orders across a restart', async () => {
  const first = await npmStart();
  await expect(npmStart()).rejects.toThrow(`is using ${dataDir}`);
  const printed = await run('sh', ['-c', first.commands]);
  expect(printed).toMatch(/^ratelimit: /im);
  expect(printed).toMatch(/^spillway-degraded: (cached|stale)/im);
  const statusPath = /^location: (\S+)/im.exec(printed)![1];
  expect((await (await fetch(first.url + statusPath)).json()).state).toBe('queued');
  expect((await fetch(`${first.url}/spillway`)).status).toBe(200);

  expect(await first.ctrlC()).toEqual({ code: 0, signal: null });
  await expect(fetch(first.url)).rejects.toThrow('fetch failed');

  const { url } = await npmStart();
  const status = async () => (await (await fetch(url + statusPath)).json()).response;
  expect(await until(status, { timeoutMs: 30_000, intervalMs: 250 })).toMatchObject({
    status: 201,
    body: { id: 4 },
  });
});
