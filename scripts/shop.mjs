import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { startProcess } from './process.mjs';
import { fromRoot } from './root.mjs';

const LISTENING = /Listening on (http:\S+) /;

/** Starts the built shop, with `env` on top of this process's environment. */
export async function startShop(env, { echo = false } = {}) {
  const shop = await startProcess(process.execPath, [fromRoot('dist/apps/shop/main.js')], {
    env,
    echo,
    ready: (output) => LISTENING.test(output),
  });
  const variables = { ...process.env, ...env };
  return {
    ...shop,
    url: LISTENING.exec(shop.output())[1],
    /** `SPILLWAY_ADMIN_TOKEN`, `SAMPLE_PASSWORD`, `JWT_SECRET` or `SPILLWAY_SECRET`. */
    secret: (name) =>
      variables[name]?.trim() || readFileSync(join(env.DATA_DIR, 'secrets', name), 'utf8').trim(),
  };
}
