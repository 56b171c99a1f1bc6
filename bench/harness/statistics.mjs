export const sum = (values) => values.reduce((total, value) => total + value, 0);

/** NaN when there are no values, which meets no target. */
export function quantile(values, part) {
  return values.toSorted((a, b) => a - b)[Math.ceil(values.length * part) - 1] ?? NaN;
}

export const median = (values) => quantile(values, 0.5);

export const percentOf = (items, holds) => (100 * items.filter(holds).length) / items.length;

/**
 * The most of these `[askedMs, answeredMs]` that lie wholly within one window. Each was decided somewhere
 * between its two times, so a slow answer cannot pass for over-admission.
 */
export function fullestWindow(spans, windowMs) {
  const edges = spans
    .filter(([asked, answered]) => answered - asked < windowMs)
    .flatMap(([asked, answered]) => [
      [answered - windowMs, 1],
      [asked, -1],
    ])
    .sort(([a], [b]) => a - b);
  let inside = 0;
  return edges.reduce((most, [, step]) => Math.max(most, (inside += step)), 0);
}

/** One clock for all processes of this machine. */
export const machineMs = () => Number(process.hrtime.bigint()) / 1e6;
