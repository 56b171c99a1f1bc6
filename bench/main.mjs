// npm run bench -- [suite...] [--only <row pattern>] [--quick] [--rounds <n>] [--list]
import { main } from '../scripts/run.mjs';
import { describeMachine } from './harness/machine.mjs';
import { runRow } from './harness/row.mjs';
import { settings } from './harness/settings.mjs';
import { formatLine, TABLE_HEAD } from './harness/table.mjs';

const USUAL = ['limiter', 'overload', 'overload-curve', 'request', 'cache', 'deferral', 'interfaces'];
const SUITES = [...USUAL, 'soak', 'under-pressure-tuning'];

async function chosenRows(suite) {
  if (!SUITES.includes(suite))
    throw new Error(`There is no suite "${suite}". Choose from ${SUITES.join(', ')}.`);
  const { rows } = await import(`./suites/${suite}.mjs`);
  return { suite, rows: Object.entries(rows).filter(([title]) => settings.only.test(title)) };
}

async function runSuite({ suite, rows }) {
  const started = performance.now();
  console.log(`\n## ${suite}\n\n${TABLE_HEAD}`);
  for (const [title, measure] of rows) {
    const { lines, doubts } = await runRow(title, measure);
    for (const line of lines) console.log(formatLine(title, line, doubts));
    if (doubts.length > 0) process.exitCode = 1;
  }
  console.log(`\nTook ${Math.round((performance.now() - started) / 1000)} s.`);
}

main(async () => {
  const named = await Promise.all((settings.suites.length > 0 ? settings.suites : USUAL).map(chosenRows));
  const suites = named.filter(({ rows }) => rows.length > 0);
  if (suites.length === 0) throw new Error(`No row matches ${settings.only}. --list shows the rows.`);
  if (settings.list) {
    for (const { suite, rows } of suites) for (const [title] of rows) console.log(`${suite}: ${title}`);
    return;
  }
  console.log(await describeMachine());
  if (settings.quick)
    console.log('\nThis is a quick run: it shows that the rows work, and its figures mean nothing.');
  for (const suite of suites) await runSuite(suite);
});
