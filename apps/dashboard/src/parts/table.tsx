import type { ComponentChildren } from 'preact';
import { useRef } from 'preact/hooks';
import { Empty } from './card.js';

export interface Column<Row> {
  label: string;
  kind?: 'number' | 'actions';
  cell: (row: Row) => ComponentChildren;
}

interface Props<Row> {
  columns: Column<Row>[];
  rows: readonly Row[];
  keyOf: (row: Row) => string;
  empty: string;
}

/** Rows keep their places while the pointer or the keyboard is in the table, so a button never slips away. */
export function Table<Row>({ columns, rows, keyOf, empty }: Props<Row>) {
  const table = useRef<HTMLTableElement>(null);
  const places = useRef(new Map<string, number>());
  const held = table.current?.matches(
    matchMedia('(hover)').matches ? ':hover, :has(:focus-visible)' : ':has(:focus-visible)',
  );
  const placeOf = (row: Row) => places.current.get(keyOf(row)) ?? -1;
  const ordered = held
    ? [
        ...rows.filter((row) => placeOf(row) >= 0).sort((a, b) => placeOf(a) - placeOf(b)),
        ...rows.filter((row) => placeOf(row) < 0),
      ]
    : rows;
  places.current = new Map(ordered.map((row, index) => [keyOf(row), index]));
  if (rows.length === 0) return <Empty>{empty}</Empty>;
  return (
    <div class="table-frame">
      <table ref={table}>
        <thead>
          <tr>
            {columns.map(({ label, kind }) => (
              <th key={label} scope="col" class={kind}>
                <span class={kind === 'actions' ? 'unseen' : undefined}>{label}</span>
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {ordered.map((row) => (
            <tr key={keyOf(row)}>
              {columns.map(({ label, kind, cell }) => (
                <td key={label} class={kind} data-label={label}>
                  {cell(row)}
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}
