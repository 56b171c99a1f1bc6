import { randomBytes } from 'node:crypto';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { settings } from '../settings.js';
import { createOnce } from './create-once.js';

type SecretName = 'JWT_SECRET' | 'SPILLWAY_SECRET' | 'SPILLWAY_ADMIN_TOKEN' | 'SAMPLE_PASSWORD';

/** The environment variable of that name, or else a file in `DATA_DIR/secrets` that the first run generates. */
export function secret(name: SecretName): string {
  const given = process.env[name]?.trim();
  if (given) return given;
  const file = createOnce(join(settings.DATA_DIR, 'secrets', name), (draft) =>
    writeFileSync(draft, `${randomBytes(24).toString('hex')}\n`, { mode: 0o600 }),
  );
  return readFileSync(file, 'utf8').trim();
}
