import { existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { ensureRedis } from './install-program.mjs';
import { freePort } from './process.mjs';
import { startRedisServer } from './redis-server.mjs';
import { fromRoot } from './root.mjs';
import { main } from './run.mjs';
import { buildShop, ensurePackages } from './set-up.mjs';
import { startShop } from './shop.mjs';

const variable = (name) => process.env[name]?.trim() || undefined;
const dataDir = resolve(variable('DATA_DIR') ?? fromRoot('.data'));

function isRunning(pid) {
  try {
    return pid > 0 && process.kill(pid, 0);
  } catch {
    return false;
  }
}

/** Two Redis servers writing one append-only file would ruin it. */
function lockDataDir() {
  const lock = join(dataDir, 'start.pid');
  const holder = existsSync(lock) && Number(readFileSync(lock, 'utf8'));
  if (isRunning(holder)) {
    throw new Error(
      `Process ${holder} is using ${dataDir}. Stop it, or set DATA_DIR. If it is no shop, delete ${lock}.`,
    );
  }
  mkdirSync(dataDir, { recursive: true, mode: 0o700 });
  writeFileSync(lock, String(process.pid));
  process.on('exit', () => rmSync(lock, { force: true }));
}

/** The servers to start, by the variable that gives the shop their address. */
async function startRedisServers() {
  if (variable('REDIS_URL')) return {};
  const binary = await ensureRedis();
  if (!binary) {
    console.warn(
      'Running without Redis: limits and the cache stay in this process, and no order is deferred.\n',
    );
    return {};
  }
  lockDataDir();
  const servers = { REDIS_URL: await startRedisServer({ binary, dir: join(dataDir, 'redis') }) };
  if (variable('QUEUE_REDIS_URL')) return servers;
  const queue = await startRedisServer({ binary, dir: join(dataDir, 'queue-redis'), durable: true });
  return { ...servers, QUEUE_REDIS_URL: queue };
}

const thingsToTry = ({ url, secret }) => `
The shop is at ${url}. In another terminal, try:

  # A product, with its limits in the RateLimit headers
  curl -i -w '\\n' ${url}/products/1

  # Past 20 a second, it comes from the cache
  curl -si '${url}/products/1#[1-25]' | grep -iE '^(HTTP|spillway-degraded)' | tail -4

  # Log in, then order four times. The fourth gets a 202, and its Location shows it run.
  TOKEN=$(curl -s ${url}/login -d username=alice -d password=${secret('SAMPLE_PASSWORD')} | cut -d'"' -f4)
  for i in 1 2 3 4; do curl -si ${url}/orders -H "Authorization: Bearer $TOKEN" -H 'Content-Type: application/json' -d '{"productId":1}' | grep -iE '^(HTTP|location)'; done

Dashboard:   ${url}/spillway
Admin token: ${secret('SPILLWAY_ADMIN_TOKEN')}

Ctrl-C stops everything.`;

main(async () => {
  const port = variable('PORT') ?? '3000';
  await freePort(Number(port), variable('HOST')).catch((error) => {
    throw new Error(
      `Cannot listen on port ${port} (${error.code}). Choose another, as in: PORT=3001 npm start`,
    );
  });
  await ensurePackages();
  console.log('Building what has changed…');
  await buildShop();

  const servers = Object.entries(await startRedisServers());
  const env = {
    ...Object.fromEntries(servers.map(([name, server]) => [name, server.url])),
    DATA_DIR: dataDir,
    // No balancer is watching readiness here.
    DRAIN_DELAY: variable('DRAIN_DELAY') ?? '1ms',
  };
  const shop = await startShop(env, { echo: true });
  let asked = false;
  // npm passes Ctrl-C on as well, so one press can arrive twice.
  const stop = () => {
    if (!asked) void shop.stop();
    asked = true;
  };
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, stop);
  console.log(thingsToTry(shop));

  // Redis outlives the shop, which needs it to finish the orders that are running.
  const { code, signal } = await shop.exited;
  await Promise.all(servers.map(([, server]) => server.stop()));
  if (!asked) throw new Error(`The shop ended by itself (${signal ?? `exit code ${code}`}).`);
});
