// Takes two shops through calm, a flood, the loss of Redis and recovery. Everything runs on loopback.
import { ensureRedis } from './install-program.mjs';
import { main } from './run.mjs';
import { buildShop, ensurePackages } from './set-up.mjs';

main(async () => {
  await ensurePackages();
  if (!(await ensureRedis())) throw new Error('The demo needs Redis.');
  console.log('Building what has changed…');
  await buildShop();
  // It imports packages that may have only just been installed.
  const { play } = await import('./demo/play.mjs');
  await play();
});
