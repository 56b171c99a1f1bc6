// node scripts/test.mjs [--system] [arguments for jest]
import { spawnSync } from 'node:child_process';
import { ensureProgram, ensureRedis, PROGRAMS } from './install-program.mjs';
import { fromRoot, root } from './root.mjs';
import { main } from './run.mjs';
import { buildShop, ensurePackages } from './set-up.mjs';

main(async () => {
  const args = process.argv.slice(2);
  const system = args[0] === '--system';
  await ensurePackages();
  if (!(await ensureRedis()) && process.env.CI) throw new Error('CI skips no suite, so it needs Redis.');
  if (system) for (const name of Object.keys(PROGRAMS)) await ensureProgram(name);
  await buildShop();

  const { REDIS_URL: _shared, QUEUE_REDIS_URL: _queue, ...env } = process.env;
  const jestArgs = system ? ['--config', 'jest.system.config.js', '--runInBand', ...args.slice(1)] : args;
  const jest = fromRoot('node_modules/jest/bin/jest.js');
  process.exitCode =
    spawnSync(process.execPath, [jest, ...jestArgs], { cwd: root, env, stdio: 'inherit' }).status ?? 1;
});
