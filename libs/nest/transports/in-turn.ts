import type { Maybe } from '../../core/limiter/check.js';

const latest = new WeakMap<object, Promise<unknown>>();

/** Gives `result` only after those of the socket's earlier messages, which a wait for Redis would put behind it. */
export function inTurn<Result>(socket: object, result: Maybe<Result>): Maybe<Result> {
  const earlier = latest.get(socket);
  if (earlier === undefined && !(result instanceof Promise)) return result;
  const own: Promise<Result> = Promise.allSettled([earlier, result]).then(() => {
    if (latest.get(socket) === own) latest.delete(socket);
    return result;
  });
  latest.set(socket, own);
  return own;
}
