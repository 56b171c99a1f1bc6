// Finds the settings that harness/flood.mjs gives @fastify/under-pressure.
import { CPU_WORK, plainGoodput, SIDES } from '../harness/flood.mjs';

const THRESHOLDS = [
  { maxEventLoopDelay: 5 },
  { maxEventLoopDelay: 20 },
  { maxEventLoopDelay: 50 },
  { maxEventLoopUtilization: 0.9, eventLoopUtilizationMode: 'interval' },
];

async function tryOut(options) {
  const goodput = (load) => plainGoodput({ ...SIDES['under-pressure'], options }, CPU_WORK, load);
  return [
    { work: 'goodput at 0.8x', peers: { 'under-pressure': await goodput(0.8) } },
    { work: 'goodput at 10x', peers: { 'under-pressure': await goodput(10) } },
  ];
}

export const rows = Object.fromEntries(
  [10, 50, 200]
    .flatMap((sampleInterval) => THRESHOLDS.map((threshold) => ({ sampleInterval, ...threshold })))
    .map((options) => [JSON.stringify(options), () => tryOut(options)]),
);
