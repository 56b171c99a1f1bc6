import { accessSync, constants, existsSync, readdirSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { fromRoot } from './root.mjs';

export const TOOLS = fromRoot('.tools');

function isExecutable(path) {
  try {
    accessSync(path, constants.X_OK);
    return true;
  } catch {
    return false;
  }
}

/** The path of the first of `names` that is on PATH, or else in `.tools/<folder>/bin`. */
export function findProgram(...names) {
  const onPath = [...(process.env.PATH ?? '').split(delimiter).filter(Boolean), '/usr/sbin'];
  const inTools = existsSync(TOOLS) ? readdirSync(TOOLS).map((folder) => join(TOOLS, folder, 'bin')) : [];
  return [onPath, inTools]
    .flatMap((folders) => names.flatMap((name) => folders.map((folder) => join(folder, name))))
    .find(isExecutable);
}

export const findRedis = () => findProgram('redis-server', 'valkey-server');
