import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import Sqlite from 'libsql';
import { startProcess } from '../../scripts/process.mjs';

const LISTENING = /Listening on (http:\S+) /;
const ANSWER_TIMEOUT_MS = 15_000;

export interface OrderAppSettings {
  rate: string;
  spillway: object;
  idempotent?: boolean;
}

export type OrderFleet = Awaited<ReturnType<typeof startOrderFleet>>;

/** Processes of `order-app.mjs`, on alternate adapters, with one SQLite file. Run it from the repository's root. */
export async function startOrderFleet(size: number, settings: OrderAppSettings) {
  const folder = mkdtempSync(join(tmpdir(), 'spillway-orders-'));
  const database = join(folder, 'orders.db');
  const sqlite = new Sqlite(database);
  sqlite.exec('PRAGMA journal_mode = WAL; PRAGMA busy_timeout = 10000; CREATE TABLE orders (reference TEXT)');

  async function launch(index: number) {
    const adapter = index % 2 ? 'fastify' : 'express';
    const started = await startProcess(process.execPath, ['test/chaos/order-app.mjs'], {
      env: { ORDER_APP: JSON.stringify({ ...settings, adapter, database }) },
      ready: (output: string) => LISTENING.test(output),
    });
    const instance = { ...started, url: LISTENING.exec(started.output())![1], up: true };
    void started.exited.then(() => {
      if (instance.up) crashes.push(started.output());
      instance.up = false;
    });
    return instance;
  }
  /** The output of each instance that ended without being told to. */
  const crashes: string[] = [];
  const instances = await Promise.all(Array.from({ length: size }, (_, index) => launch(index)));
  let turn = 0;

  async function end(index: number, how: 'kill' | 'stop') {
    instances[index].up = false;
    await instances[index][how]();
  }

  return {
    instances,
    crashes,
    end,
    async relaunch(index: number) {
      instances[index] = await launch(index);
    },
    /** Goes to the living instances in turn. Rejects if no answer comes. */
    async call(path: string, init: RequestInit = {}) {
      const living = instances.filter(({ up }) => up);
      const { url } = living[turn++ % living.length];
      const response = await fetch(url + path, { ...init, signal: AbortSignal.timeout(ANSWER_TIMEOUT_MS) });
      return { status: response.status, headers: response.headers, json: (await response.json()) as any };
    },
    /** How many rows each reference has. */
    runs(): Map<string, number> {
      const rows = sqlite.prepare('SELECT reference, count(*) FROM orders GROUP BY reference').raw().all();
      return new Map(rows as [string, number][]);
    },
    async stop() {
      await Promise.all(instances.map((_, index) => end(index, 'kill')));
      sqlite.close();
      rmSync(folder, { recursive: true, force: true });
    },
  };
}

export const orderRequest = (reference: string, workMs: number, key?: string): RequestInit => ({
  method: 'POST',
  headers: { 'content-type': 'application/json', ...(key && { 'idempotency-key': key }) },
  body: JSON.stringify({ reference, workMs }),
});
