const COLUMNS = ['live', 'cached', 'lite', 'deferred', 'refused', 'failed'];
const CELL_WIDTH = 11;

const line = (second, phase, cells) =>
  `${second.padStart(2)}  ${phase.padEnd(12)}${cells.map((cell) => cell.padStart(CELL_WIDTH)).join('')}`;

function cell(latenciesMs) {
  if (latenciesMs.length === 0) return '·'.padEnd(7);
  const p99 = latenciesMs.toSorted((a, b) => a - b)[Math.ceil(latenciesMs.length * 0.99) - 1];
  const time = p99 > 999 ? `${(p99 / 1000).toFixed(1)}s` : `${Math.ceil(p99)}ms`;
  return `${latenciesMs.length} ${time.padStart(5)}`;
}

/** Answers by rung, one row a second. */
export class Table {
  #latenciesMs = new Map(COLUMNS.map((column) => [column, []]));
  #second = 0;
  totals = Object.fromEntries(COLUMNS.map((column) => [column, 0]));

  heading() {
    return line('s', 'phase', [...COLUMNS, 'backlog']);
  }

  /** No `answer` means that the connection failed. */
  record(answer, latencyMs) {
    let column = answer?.rung === 'stale' ? 'cached' : answer?.rung;
    if (!answer || (answer.status >= 400 && column !== 'refused')) column = 'failed';
    this.#latenciesMs.get(column).push(latencyMs);
    this.totals[column] += 1;
  }

  /** What has been answered since the last row. */
  row(phase, backlog) {
    const cells = COLUMNS.map((column) => cell(this.#latenciesMs.get(column).splice(0)));
    return line(String(++this.#second), phase, [...cells, String(backlog)]);
  }
}
