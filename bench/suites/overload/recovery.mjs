import { capacityOf, CPU_WORK, offer, stream } from '../../harness/flood.mjs';
import { check } from '../../harness/row.mjs';
import { settings, sized } from '../../harness/settings.mjs';
import { atMost } from '../../harness/table.mjs';
import { until } from '../../../scripts/until.mjs';

const FEATURE = 'extras';
const CPU_THRESHOLD = 0.9;
/** Long enough for a shrinking limit to reach its floor. */
const FLOOD_MS = sized(13_000, 400);
const LONGEST_RECOVERY_MS = sized(40_000, 200);

async function recovery() {
  const capacity = await capacityOf('fastify', CPU_WORK);
  const spec = {
    protection: 'spillway',
    options: {
      features: { [FEATURE]: { degradeAbove: { cpu: CPU_THRESHOLD }, restoreBelow: { cpu: 0.7 } } },
    },
    routes: [
      { path: 'r', work: CPU_WORK },
      { path: 'extras', feature: FEATURE },
    ],
  };
  async function after(app) {
    const samples = () => app.call('inside', 'healthSamples');
    const whole = async () =>
      (await samples()).slice(-1).some(({ degraded, shrunk }) => !degraded && !shrunk);
    // One that never recovers shows below, as a time of "none".
    await until(whole, { timeoutMs: LONGEST_RECOVERY_MS, intervalMs: 250 }).catch(() => {});
    return samples();
  }
  const before = (app) => app.call('inside', 'watchHealth', { feature: FEATURE });
  const { startedAt, seen } = await offer(
    spec,
    { flood: stream('r', 10 * capacity, FLOOD_MS) },
    { before, after },
  );

  const calmAt = startedAt + FLOOD_MS;
  const firstAt = (holds, from = startedAt) =>
    seen.find((sample) => sample.at >= from && holds(sample))?.at ?? NaN;
  const wholeAt = (state) =>
    firstAt((sample) => !sample[state], seen.findLast((sample) => sample[state])?.at ?? NaN);
  check(
    settings.quick || firstAt(({ cpu }) => cpu > CPU_THRESHOLD) < calmAt,
    'the CPU signal never crossed its threshold',
  );
  const line = (work, ms, bound) => ({ work, unit: 's', ours: ms / 1000, target: atMost(bound) });
  return [
    line(
      'a feature degrades, from the start of the flood',
      firstAt(({ degraded }) => degraded) - startedAt,
      10,
    ),
    line('it is whole, from calm', wholeAt('degraded') - calmAt, 30),
    line('a shrunk limit is whole, from calm', wholeAt('shrunk') - calmAt, 30),
  ];
}

export const rows = { 'Degrading and recovering': recovery };
