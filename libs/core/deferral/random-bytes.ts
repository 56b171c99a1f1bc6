import { randomBytes } from 'node:crypto';

const POOL_BYTES = 4096;

let pool = Buffer.alloc(0);
let used = 0;

/** Secure random bytes, each given out once. A call to the generator costs as much for 4 kB as for a nonce. */
export function takeRandomBytes(count: number): Buffer {
  if (used + count > pool.length) [pool, used] = [randomBytes(POOL_BYTES), 0];
  return pool.subarray(used, (used += count));
}
