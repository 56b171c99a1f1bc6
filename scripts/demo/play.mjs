import { startShopFleet } from '../shop-fleet.mjs';
import { until } from '../until.mjs';
import { Table } from './table.mjs';
import { Traffic } from './traffic.mjs';

/** Requests a second. */
const CALM = { browse: 40, recommend: 10, order: 4 };
const FLOOD = { browse: 40, scrape: 120, crawl: 40, recommend: 280, order: 25 };

const PHASES = [
  { name: 'calm', seconds: 4, rates: CALM },
  { name: 'flood', seconds: 7, rates: FLOOD },
  { name: 'Redis killed', seconds: 5, rates: FLOOD, begin: (fleet) => fleet.redis.kill() },
  { name: 'Redis back', seconds: 2, rates: FLOOD, begin: (fleet) => fleet.redis.restart() },
  { name: 'recovery', seconds: 22, rates: CALM },
];

const INTRODUCTION = `
Two shops share a Redis for limits and the cache, which will be killed, and another for the queue.
Each cell is the number of answers in that second, and their p99. The backlog is orders accepted but not yet run.
`;

/** How many of these orders are in SQLite exactly so many times. */
function stored(fleet, references, times) {
  const counts = fleet.orderCounts();
  return references.filter((reference) => (counts.get(reference) ?? 0) === times).length;
}

/** Prints what became of the promises, and says whether all were kept. */
async function audit(fleet, { accepted, probes }, { failed }) {
  // Orders that are still missing after this wait are reported below.
  await until(() => stored(fleet, accepted, 0) === 0, { timeoutMs: 30_000, intervalMs: 250 }).catch(() => {});
  const once = stored(fleet, accepted, 1);
  const unaccepted = fleet.orderCounts().size - (accepted.length - stored(fleet, accepted, 0));
  console.log(`
Orders accepted: ${accepted.length}. In SQLite exactly once: ${once}. Stored without being accepted: ${unaccepted}.
Readiness probes answered 200: ${probes.ready} of ${probes.sent}. Failed requests: ${failed}.`);
  return once === accepted.length && unaccepted === 0 && probes.ready === probes.sent && failed === 0;
}

export async function play() {
  const fleet = await startShopFleet();
  let interrupted = false;
  for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => (interrupted = true));
  try {
    const table = new Table();
    const traffic = new Traffic(fleet, await fleet.login('carol'), table);
    console.log(`${INTRODUCTION}\n${table.heading()}`);
    for (const { name, seconds, rates, begin } of PHASES) {
      await begin?.(fleet);
      for (let second = 0; second < seconds; second++) {
        if (interrupted) return;
        await traffic.second(rates);
        console.log(table.row(name, stored(fleet, traffic.accepted, 0)));
      }
    }
    await traffic.settled();
    if (!(await audit(fleet, traffic, table.totals))) process.exitCode = 1;
  } finally {
    await fleet.stop();
  }
}
