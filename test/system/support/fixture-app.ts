import { join } from 'node:path';
import { buildSync } from 'esbuild';
import { startProcess } from '../../../scripts/process.mjs';
import { fromRoot } from '../../../scripts/root.mjs';

export const FIXTURE = fromRoot('test/system/fixtures/app');
const LISTENING = /Listening on (\S+) now/;

/** Compiles the fixture app into dist/, from where `nestjs-spillway` is this repository's own build. */
export function buildFixtureApp(): string {
  const outfile = fromRoot('dist/fixture-app/main.js');
  buildSync({
    entryPoints: [join(FIXTURE, 'src/main.ts')],
    outfile,
    bundle: true,
    packages: 'external',
    format: 'esm',
    platform: 'node',
  });
  return outfile;
}

export async function startFixtureApp(main: string, env: Record<string, string>) {
  const app = await startProcess(process.execPath, [main], {
    env,
    ready: (output) => LISTENING.test(output),
  });
  return { ...app, url: LISTENING.exec(app.output())![1] };
}
