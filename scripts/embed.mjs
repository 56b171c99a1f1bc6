// Turns the files that the package needs at run time into TypeScript modules, so that the CommonJS
// build, the ES module build and users' bundlers all find them without touching the file system.
import { existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { buildDashboard } from '../apps/dashboard/build.mjs';

const root = fileURLToPath(new URL('..', import.meta.url));

function writeIfChanged(path, text) {
  if (!existsSync(path) || readFileSync(path, 'utf8') !== text) writeFileSync(path, text);
}

/** Each folder with Lua in it gets a `lua.generated.ts` that maps file names to their source. */
function embedLua() {
  const core = join(root, 'libs/core');
  const folders = new Map();
  for (const file of readdirSync(core, { recursive: true }).toSorted()) {
    if (!file.endsWith('.lua')) continue;
    const sources = folders.get(dirname(file)) ?? {};
    sources[basename(file, '.lua')] = readFileSync(join(core, file), 'utf8');
    folders.set(dirname(file), sources);
  }
  for (const [folder, sources] of folders) {
    const text = `export const lua = ${JSON.stringify(sources, null, 2)};\n`;
    writeIfChanged(join(core, folder, 'lua.generated.ts'), text);
  }
}

function embedDashboard() {
  const text = `export const page = ${JSON.stringify(buildDashboard(), null, 2)};\n`;
  writeIfChanged(join(root, 'libs/nest/operations/page.generated.ts'), text);
}

embedLua();
embedDashboard();
