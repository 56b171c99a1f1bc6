import { ADAPTERS } from '../../harness/apps.mjs';
import { capacityOf, CPU_WORK, offer, POOL_WORK, SIDES, stream } from '../../harness/flood.mjs';
import { sized } from '../../harness/settings.mjs';
import { atMost } from '../../harness/table.mjs';
import { takeTurns } from '../../harness/turns.mjs';

const RUN_MS = sized(2500, 300);
const EVENT_MS = RUN_MS / 5;

const steady = (perSecond) => stream('r', perSecond, RUN_MS);
const burst = (size) => ({ request: { path: '/r' }, burst: size, fromMs: EVENT_MS });

/** Each gives its streams, from the capacity of its work if that is `bounded`. */
const CASES = {
  '0.8x load on CPU': { work: CPU_WORK, bounded: true, streams: (capacity) => [steady(0.8 * capacity)] },
  '0.8x load on a pool': { work: POOL_WORK, bounded: true, streams: (capacity) => [steady(0.8 * capacity)] },
  'a burst of 100': {
    work: CPU_WORK,
    bounded: true,
    streams: (capacity) => [steady(capacity / 2), burst(100)],
  },
  'a 200 ms pause': {
    work: CPU_WORK,
    bounded: true,
    streams: (capacity) => [steady(0.7 * capacity)],
    before: (app) => app.call('pauseAfter', EVENT_MS, 200),
  },
  'warm-up': {
    work: CPU_WORK,
    coldRuns: 40,
    bounded: true,
    connections: 0,
    streams: (capacity) => [steady(capacity / 2)],
  },
  'a slow route': { work: { waitMs: sized(1000, 100) }, streams: () => [steady(300)] },
  'concurrency jumps to 1,000': {
    work: { waitMs: sized(500, 100) },
    connections: 1000,
    streams: () => [steady(20), burst(sized(1000, 100)), stream('r', 2000, RUN_MS, 2 * EVENT_MS)],
  },
};

async function refusals(adapter, { work, coldRuns, bounded, streams, before, connections = 200 }) {
  const traffic = { ...streams(bounded && (await capacityOf(adapter, work))) };
  const routes = [{ path: 'r', work: { ...work, coldRuns } }];
  async function turn(side) {
    const { records } = await offer({ adapter, routes, ...side }, traffic, {
      before,
      connections,
      timeoutMs: 10_000,
    });
    return { sent: records.length, refused: records.filter(({ status }) => status !== 200).length };
  }
  const { ours } = await takeTurns({ ours: SIDES.ours }, turn, 1);
  return { unit: 'refused', ours: ours.refused, note: `of ${ours.sent}`, target: atMost(0) };
}

export const rows = Object.fromEntries(
  Object.entries(CASES).flatMap(([name, healthy]) =>
    ADAPTERS.map((adapter) => [`Healthy, ${name}, ${adapter}`, () => refusals(adapter, healthy)]),
  ),
);
