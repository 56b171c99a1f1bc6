import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { Agent, request } from 'node:http';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import Sqlite from 'libsql';
import { startRedisServer } from './redis-server.mjs';
import { startShop } from './shop.mjs';

const ANSWER_TIMEOUT_MS = 15_000;
/** Under the servers' keep-alive time, so that no request is sent on a connection that is being closed. */
const IDLE_TIMEOUT_MS = 3000;

/** One request as a balancer would pass it on: one `Host` for every instance, and the caller's address. */
async function send(agent, url, { method = 'GET', from, token, body, headers }) {
  const response = await new Promise((resolve, reject) => {
    const allHeaders = {
      host: 'shop.test',
      ...(from && { 'x-forwarded-for': from }),
      ...(token && { authorization: `Bearer ${token}` }),
      ...(body && { 'content-type': 'application/json' }),
      ...headers,
    };
    request(
      url,
      { agent, method, headers: allHeaders, signal: AbortSignal.timeout(ANSWER_TIMEOUT_MS) },
      resolve,
    )
      .on('error', reject)
      .end(body && JSON.stringify(body));
  });
  const content = await text(response);
  const isJson = content !== '' && response.headers['content-type']?.includes('json');
  return {
    status: response.statusCode,
    headers: response.headers,
    body: isJson ? JSON.parse(content) : content,
    rung: response.headers['spillway-refused']
      ? 'refused'
      : (response.headers['spillway-degraded'] ?? 'live'),
  };
}

/**
 * Shops on loopback that share a temporary database, a Redis for limits and the cache, and a durable Redis for
 * the queue. Each entry of `instances` is one shop's own environment; `policy` is the content of a policy file.
 */
export async function startShopFleet({ instances = [{}, {}], policy } = {}) {
  const dataDir = mkdtempSync(join(tmpdir(), 'spillway-shop-'));
  const policyFile = policy && join(dataDir, 'policy.json');
  if (policy) writeFileSync(policyFile, JSON.stringify(policy));
  const [redis, queueRedis] = await Promise.all([startRedisServer(), startRedisServer({ durable: true })]);
  const agent = new Agent({ keepAlive: true, timeout: IDLE_TIMEOUT_MS });
  const env = {
    PORT: '0',
    HOST: '127.0.0.1',
    DATA_DIR: dataDir,
    REDIS_URL: redis.url,
    QUEUE_REDIS_URL: queueRedis.url,
    POLICY_FILE: policyFile ?? '',
    TRUST_PROXY: 'loopback',
    DRAIN_DELAY: '1ms',
  };

  const starts = await Promise.allSettled(instances.map((own) => startShop({ ...env, ...own })));
  const shops = starts.flatMap((start) => start.value ?? []);
  async function stop() {
    agent.destroy();
    await Promise.all(shops.map((shop) => shop.stop()));
    await Promise.all([redis.stop(), queueRedis.stop()]);
    rmSync(dataDir, { recursive: true, force: true });
  }
  const failed = starts.find((start) => start.status === 'rejected');
  if (failed) {
    await stop();
    throw failed.reason;
  }

  let turn = 0;
  /** Goes to the shops in turn, unless `shop` names one. */
  const call = (path, { shop = shops[turn++ % shops.length], ...options } = {}) =>
    send(agent, shop.url + path, options);

  async function login(username) {
    const credentials = { username, password: shops[0].secret('SAMPLE_PASSWORD') };
    const { status, body } = await call('/login', { method: 'POST', body: credentials });
    if (status !== 200) throw new Error(`Logging in as ${username} gave ${status}`);
    return body.token;
  }

  /** How many rows in SQLite have each order reference. */
  function orderCounts() {
    const sqlite = new Sqlite(join(dataDir, 'shop.db'));
    sqlite.exec('PRAGMA busy_timeout = 5000');
    const rows = sqlite.prepare('SELECT reference, count(*) FROM orders GROUP BY reference').raw().all();
    sqlite.close();
    return new Map(rows);
  }

  return { shops, redis, queueRedis, env, call, login, orderCounts, stop };
}
