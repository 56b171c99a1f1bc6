// What a fresh clone lacks. Imports nothing from node_modules, which may not be there yet.
import { existsSync, readFileSync } from 'node:fs';
import { fromRoot } from './root.mjs';
import { run } from './run.mjs';

const readJson = (...path) => JSON.parse(readFileSync(fromRoot(...path), 'utf8'));

function isInstalled([folder, { version, optional }]) {
  if (!existsSync(fromRoot(folder, 'package.json'))) return optional;
  return readJson(folder, 'package.json').version === version;
}

/** Installs the lockfile's packages, unless they are all there. */
export async function ensurePackages() {
  const locked = Object.entries(readJson('package-lock.json').packages);
  if (locked.filter(([folder]) => folder !== '').every(isInstalled)) return;
  console.log('Installing packages…');
  await run('npm', ['install', '--include=dev', '--ignore-scripts', '--no-save', '--no-audit', '--no-fund']);
}

/** Builds the shop, and the package under it, unless they are up to date. */
export const buildShop = () => run(process.execPath, [fromRoot('scripts/build.mjs'), 'esm', 'shop']);
