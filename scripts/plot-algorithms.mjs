// Draws docs/images/algorithms.svg: what each algorithm admits from the same traffic. Build first.
import { writeFileSync } from 'node:fs';
import { ALGORITHM_NAMES } from '../dist/esm/core/limiter/algorithms/index.js';
import { giveBack } from '../dist/esm/core/limiter/check.js';
import { MemoryStore } from '../dist/esm/core/limiter/memory-store.js';
import { compileRule } from '../dist/esm/core/limiter/rule.js';
import { fromRoot } from './root.mjs';

const SPAN_MS = 12_000;
const BAR_MS = 100;
const WORK_MS = 200;
const [WIDTH, LEFT, ROW, TOP_COUNT] = [900, 150, 70, 60];

/** Requests a second: calm, a spike, calm, a flood, calm. */
const demandAt = (ms) => (ms >= 2800 && ms < 3300 ? 600 : ms >= 6000 && ms < 10_000 ? 250 : 30);

const arrivals = [];
for (let ms = 0; ms < SPAN_MS; ms += 1000 / demandAt(ms)) arrivals.push(ms);

function startsUnder(algorithm) {
  let now = 0;
  const store = new MemoryStore(1, () => now);
  const meter = {
    id: 'm',
    rule: compileRule({ algorithm, rate: algorithm === 'concurrency' ? 20 : '100/s' }),
  };
  const running = [];
  return arrivals.flatMap((ms) => {
    now = ms;
    while (running[0]?.until <= now) giveBack(running.shift().readings);
    const { allowed, readings } = store.consume([{ meter, key: '', cost: 1 }]);
    if (allowed && algorithm === 'concurrency') running.push({ until: now + WORK_MS, readings });
    return allowed ? now + readings[0].holdMs : [];
  });
}

const xOf = (ms) => LEFT + (ms / SPAN_MS) * (WIDTH - LEFT - 25);

function bars(times, baseline, fill) {
  const counts = Array.from({ length: SPAN_MS / BAR_MS }, () => 0);
  for (const ms of times) if (ms < SPAN_MS) counts[Math.floor(ms / BAR_MS)]++;
  const steps = counts.map(
    (count, bar) =>
      `V${(baseline - (count / TOP_COUNT) * (ROW - 10)).toFixed(1)}H${xOf((bar + 1) * BAR_MS).toFixed(1)}`,
  );
  return `<path fill="${fill}" d="M${LEFT} ${baseline}${steps.join('')}V${baseline}Z"/>`;
}

const rows = ALGORITHM_NAMES.map((algorithm, row) => {
  const baseline = 30 + (row + 1) * ROW;
  const starts = startsUnder(algorithm);
  return [
    bars(arrivals, baseline, '#d9dee5'),
    bars(starts, baseline, '#1f6feb'),
    `<text x="12" y="${baseline - 22}" font-weight="600">${algorithm}</text>`,
    `<text x="12" y="${baseline - 5}" fill="#59636e">${starts.length} of ${arrivals.length}</text>`,
  ].join('\n');
});
const bottom = 30 + rows.length * ROW;
const ticks = Array.from(
  { length: 7 },
  (_, n) =>
    `<text x="${xOf(n * 2000)}" y="${bottom + 18}" text-anchor="middle" fill="#59636e">${n * 2} s</text>`,
);

writeFileSync(
  fromRoot('docs/images/algorithms.svg'),
  `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 ${WIDTH} ${bottom + 30}" font-family="sans-serif" font-size="13">
<rect width="100%" height="100%" fill="#fff"/>
<text x="12" y="20">Requests per 100 ms: offered (grey) and started (blue), under 100/s. Concurrency: 20 slots, 200 ms of work each.</text>
${[...rows, ...ticks].join('\n')}
</svg>
`,
);
