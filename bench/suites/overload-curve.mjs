import { mkdirSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { fromRoot } from '../../scripts/root.mjs';
import { CPU_WORK, plainGoodput, SIDES } from '../harness/flood.mjs';
import { plotShares } from '../harness/plot.mjs';
import { sized } from '../harness/settings.mjs';
import { pick, takeTurns } from '../harness/turns.mjs';

const LOADS = sized([0.8, 1.5, 3, 10], [0.8, 10]);
const FILE = sized(fromRoot('docs/images/goodput.svg'), join(tmpdir(), 'goodput-quick.svg'));
const NAMES = { ours: 'Spillway', 'under-pressure': '@fastify/under-pressure', unprotected: 'No protection' };

async function curve() {
  const points = [];
  for (const load of LOADS) {
    const turn = async (side) => ({ goodput: await plainGoodput(side, CPU_WORK, load) });
    points.push(pick(await takeTurns(SIDES, turn, 1), 'goodput'));
  }
  const series = Object.entries(NAMES).map(([side, name]) => [
    name,
    [0, ...points.map((point) => point[side])],
  ]);
  const svg = plotShares({
    title: 'Goodput against offered load',
    xLabel: 'Offered load, in multiples of capacity',
    yLabel: 'Goodput, as a share of capacity',
    xs: [0, ...LOADS],
    series: Object.fromEntries(series),
  });
  mkdirSync(dirname(FILE), { recursive: true });
  writeFileSync(FILE, svg);
  console.error(`Wrote ${FILE}`);
  return points.map(({ ours, ...peers }, index) => ({ work: `${LOADS[index]}x`, ours, peers }));
}

export const rows = { 'Goodput, CPU in the handler, fastify': curve };
