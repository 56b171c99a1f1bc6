/**
 * The promise's value, or nothing once `ms` have passed. After a stall of this process, input that is
 * already waiting is read first, so the stall is not mistaken for lateness.
 */
export function orAfter<T>(promise: Promise<T>, ms: number): Promise<T | undefined> {
  return new Promise((resolve, reject) => {
    const timer = setTimeout(() => setImmediate(() => resolve(undefined)), ms);
    void promise.then(resolve, reject).finally(() => clearTimeout(timer));
  });
}
