import { hasEnded, type Order } from './clients.js';

/** Compares what clients were told with the rows that each order has. Every list in `broken` should be empty. */
export function audit(orders: readonly Order[], runs: ReadonlyMap<string, number>) {
  const where = (test: (order: Order, rows: number) => unknown) =>
    orders.filter((order) => test(order, runs.get(order.reference) ?? 0));
  const promised = ({ answer, state }: Order) =>
    answer === 'created' || ['done', 'expired', 'missing'].includes(state!);
  return {
    counts: {
      orders,
      'ran at once (201)': where(({ answer }) => answer === 'created'),
      'accepted (202)': where(({ answer }) => answer === 'accepted'),
      refused: where(({ answer }) => answer === 'refused'),
      'no answer': where(({ answer }) => answer === 'unknown'),
      cancelled: where(({ state }) => state === 'cancelled'),
      'interrupted, had run': where(({ state }, rows) => state === 'interrupted' && rows > 0),
      'interrupted, had not run': where(({ state }, rows) => state === 'interrupted' && rows === 0),
    },
    broken: {
      lost: where((order, rows) => promised(order) && rows === 0),
      'run twice': where((_, rows) => rows > 1),
      'refused but run': where(({ answer }, rows) => answer === 'refused' && rows > 0),
      'cancelled or expired but run': where(
        ({ state }, rows) => (state === 'cancelled' || state === 'expired') && rows > 0,
      ),
      'status URLs without a final state': where(
        (order) => order.location && (!hasEnded(order) || order.state === 'missing'),
      ),
    },
  };
}
