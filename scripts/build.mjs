// node scripts/build.mjs [esm] [cjs] [shop]. With no target, builds the package: esm and cjs.
import { createHash } from 'node:crypto';
import { existsSync, mkdirSync, readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { fromRoot } from './root.mjs';
import { main, run } from './run.mjs';

const TARGETS = {
  esm: { project: 'tsconfig.esm.json', sources: 'libs', output: 'dist/esm' },
  cjs: { project: 'tsconfig.cjs.json', sources: 'libs', output: 'dist/cjs', type: 'commonjs' },
  shop: { project: 'apps/shop/tsconfig.app.json', sources: 'apps/shop', output: 'dist/apps/shop' },
};
const SETTINGS = ['package-lock.json', 'tsconfig.json', 'tsconfig.esm.json', 'scripts/build.mjs'];

function fingerprint({ project, sources }) {
  const files = readdirSync(fromRoot(sources), { recursive: true })
    .filter((file) => file.endsWith('.ts') && !file.endsWith('.spec.ts'))
    .map((file) => join(sources, file));
  const hash = createHash('sha256');
  for (const file of [...SETTINGS, project, ...files.toSorted()])
    hash.update(file).update(readFileSync(fromRoot(file)));
  return hash.digest('hex');
}

async function build(name) {
  const target = TARGETS[name];
  const output = fromRoot(target.output);
  const stamp = fromRoot('dist', `.${name}.stamp`);
  const current = fingerprint(target);
  if (existsSync(output) && existsSync(stamp) && readFileSync(stamp, 'utf8') === current) return;

  // Compiled aside and then swapped in, so that the output of a deleted source goes too.
  const staging = fromRoot('dist', `.${name}.${process.pid}`);
  try {
    // Types are the job of `npm run typecheck`; without them a build takes a fraction of the time.
    const tsc = fromRoot('node_modules/typescript/bin/tsc');
    await run(process.execPath, [tsc, '--project', target.project, '--outDir', staging, '--noCheck']);
    if (target.type) writeFileSync(join(staging, 'package.json'), `{ "type": "${target.type}" }\n`);
    rmSync(output, { recursive: true, force: true });
    mkdirSync(dirname(output), { recursive: true });
    renameSync(staging, output);
    writeFileSync(stamp, current);
  } finally {
    rmSync(staging, { recursive: true, force: true });
  }
}

main(async () => {
  const names = process.argv.length > 2 ? process.argv.slice(2) : ['esm', 'cjs'];
  const unknown = names.find((name) => !Object.hasOwn(TARGETS, name));
  if (unknown)
    throw new Error(`There is no target "${unknown}". Choose from ${Object.keys(TARGETS).join(', ')}.`);
  await import('./embed.mjs');
  await Promise.all(names.map(build));
});
