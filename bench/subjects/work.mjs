import { setTimeout as sleep } from 'node:timers/promises';
import { machineMs } from '../harness/statistics.mjs';

/** How often handlers have run, and when those of `logged` routes did. */
export const ledger = { runs: 0, times: [] };

export function compute(ms) {
  for (const end = performance.now() + ms; performance.now() < end;);
}

/** A connection pool as drivers have them: first come, first served, and deaf to clients that leave. */
class Pool {
  #free;
  #waiting = [];

  constructor(size) {
    this.#free = size;
  }

  async hold(ms) {
    if (this.#free > 0) this.#free--;
    else await new Promise((granted) => this.#waiting.push(granted));
    await sleep(ms);
    const next = this.#waiting.shift();
    if (next) next();
    else this.#free++;
  }
}

let sharedPool;

/**
 * A handler that waits `waitMs`, holding a connection if there is a `poolSize`, then computes for `cpuMs`, and
 * answers `answerBytes` of JSON. Its first `coldRuns` compute five times as long.
 */
export function handlerFor({ waitMs, poolSize, cpuMs, coldRuns = 0, answerBytes = 100, logged } = {}) {
  const answer = { text: 'x'.repeat(answerBytes - '{"text":""}'.length) };
  function finish() {
    if (cpuMs) compute(coldRuns-- > 0 ? 5 * cpuMs : cpuMs);
    if (logged) ledger.times.push(machineMs());
    ledger.runs++;
    return answer;
  }
  if (poolSize) return () => (sharedPool ??= new Pool(poolSize)).hold(waitMs).then(finish);
  return waitMs ? () => sleep(waitMs).then(finish) : finish;
}
