import { existsSync, linkSync, mkdirSync, mkdtempSync, rmSync } from 'node:fs';
import { dirname, join } from 'node:path';

/** Creates a file unless it exists. When instances start together one wins, and none sees a half-written file. */
export function createOnce(path: string, write: (draft: string) => void): string {
  if (existsSync(path)) return path;
  mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
  const folder = mkdtempSync(`${path}.draft-`);
  try {
    const draft = join(folder, 'draft');
    write(draft);
    linkSync(draft, path);
  } catch (error) {
    if (!existsSync(path)) throw error;
  } finally {
    rmSync(folder, { recursive: true });
  }
  return path;
}
