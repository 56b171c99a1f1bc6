import { readFile, stat } from 'node:fs/promises';
import { resolve } from 'node:path';
import { ConfigError, messageOf } from '../config/config-error.js';

export const MAX_POLICY_BYTES = 4 * 1024 * 1024;

/** The text of a policy file, without a byte-order mark. Throws a `ConfigError` that names the file. */
export async function readPolicyText(file: string): Promise<string> {
  const fail = (problem: string) => new ConfigError([], problem, file);
  const unreadable = (error: NodeJS.ErrnoException): never => {
    throw fail(error.code === 'ENOENT' ? `there is no file at ${resolve(file)}` : messageOf(error));
  };
  const found = await stat(file).catch(unreadable);
  if (!found.isFile()) throw fail('is not a file');
  if (found.size > MAX_POLICY_BYTES) throw fail('is larger than 4 MiB');
  const bytes = await readFile(file).catch(unreadable);
  try {
    return new TextDecoder('utf-8', { fatal: true }).decode(bytes);
  } catch {
    throw fail('is not UTF-8 text; save it as UTF-8');
  }
}
