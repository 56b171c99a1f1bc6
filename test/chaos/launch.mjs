// npm run chaos -- [--seed N] [--accepted N] [--faults N] [--no-wait]
import { pathToFileURL } from 'node:url';
import { ensureRedis } from '../../scripts/install-program.mjs';
import { fromRoot } from '../../scripts/root.mjs';
import { main, run } from '../../scripts/run.mjs';
import { ensurePackages } from '../../scripts/set-up.mjs';

main(async () => {
  await ensurePackages();
  if (!(await ensureRedis())) throw new Error('The chaos run needs Redis.');
  await run(process.execPath, [fromRoot('scripts/build.mjs'), 'esm']);
  // Two folders deep, like its sources, so that their imports of scripts/ still hold.
  const outfile = fromRoot('dist/chaos/main.js');
  const { build } = await import('esbuild');
  await build({
    entryPoints: [fromRoot('test/chaos/main.ts')],
    outfile,
    bundle: true,
    format: 'esm',
    platform: 'node',
    packages: 'external',
    external: ['*.mjs'],
  });
  await import(pathToFileURL(outfile).href);
});
