import { setTimeout as sleep } from 'node:timers/promises';
import { machineMs } from '../harness/statistics.mjs';
import { Connection } from './connection.mjs';
import { requestsFor } from './requests.mjs';

/** Fewer than a listening socket's backlog. */
const OPENED_AT_ONCE = 250;

/** Idle connections by port, as a proxy would keep them. */
const pools = new Map();

function poolOf(port) {
  if (!pools.has(port)) pools.set(port, []);
  return pools.get(port);
}

function takeConnection(pool, port) {
  while (pool.at(-1)?.closed) pool.pop();
  return pool.pop() ?? new Connection(port);
}

/** Fills the pool ahead of a run. One request for `path` on each makes sure that the server has accepted it. */
export async function openConnections({ port, count, path }) {
  const pool = poolOf(port);
  const next = requestsFor(port, { path });
  while (pool.length < count) {
    const wave = Array.from(
      { length: Math.min(OPENED_AT_ONCE, count - pool.length) },
      () => new Connection(port),
    );
    await Promise.all(wave.map((connection) => new Promise((done) => connection.send(next(), done))));
    pool.push(...wave);
  }
}

/** Poisson arrivals from a fixed seed, so that every side meets the same traffic; or a `burst` at once. */
function dueTimes({ perSecond, burst, fromMs = 0, toMs }, seed) {
  if (burst) return Array.from({ length: burst }, () => fromMs);
  let state = Math.imul(seed + 1, 0x9e3779b1);
  function gapMs() {
    state ^= state << 13;
    state ^= state >>> 17;
    state ^= state << 5;
    return (-1000 * Math.log((state >>> 0) / 2 ** 32)) / perSecond;
  }
  const times = [];
  for (let at = fromMs + gapMs(); at < toMs; at += gapMs()) times.push(at);
  return times;
}

/**
 * Sends each stream's requests when they are due, answered or not, on a new connection if none is idle. A client
 * leaves after `timeoutMs`, which gives status 0. Each record's `tookMs` and `lateMs` count from its `dueMs`.
 */
export async function openLoop({ port, streams, timeoutMs, reuse = true }) {
  const pool = reuse ? poolOf(port) : [];
  const sources = {};
  const records = Object.entries(streams)
    .flatMap(([stream, { request, ...timing }], seed) => {
      const headers = reuse ? request.headers : { ...request.headers, connection: 'close' };
      sources[stream] = requestsFor(port, { ...request, headers });
      return dueTimes(timing, seed).map((dueMs) => ({
        stream,
        dueMs,
        lateMs: 0,
        tookMs: 0,
        status: 0,
        degraded: false,
      }));
    })
    .sort((a, b) => a.dueMs - b.dueMs);

  const startedAt = machineMs();
  const started = performance.now();
  const now = () => performance.now() - started;
  const inFlight = new Map();
  function send(record) {
    const connection = takeConnection(pool, port);
    record.lateMs = now() - record.dueMs;
    inFlight.set(record, connection);
    connection.send(sources[record.stream](), (status, head) => {
      record.tookMs = now() - record.dueMs;
      record.status = status;
      record.degraded = /\nspillway-degraded:/i.test(head);
      inFlight.delete(record);
      if (reuse) pool.push(connection);
      else connection.close();
    });
  }

  for (let sent = 0; sent < records.length || inFlight.size > 0; await sleep(1)) {
    while (sent < records.length && records[sent].dueMs <= now()) send(records[sent++]);
    for (const [record, connection] of inFlight) {
      if (now() - record.dueMs < timeoutMs) break;
      connection.close();
    }
  }
  return { startedAt, records };
}
