import { setTimeout as sleep } from 'node:timers/promises';

/**
 * Waits until `condition` gives something truthy, and returns that. A condition that throws is asked again,
 * and its last error is the cause of the timeout.
 */
export async function until(condition, { timeoutMs = 10_000, intervalMs = 10 } = {}) {
  const deadline = performance.now() + timeoutMs;
  let cause;
  do {
    try {
      const value = await condition();
      if (value) return value;
      cause = undefined;
    } catch (error) {
      cause = error;
    }
    await sleep(intervalMs);
  } while (performance.now() < deadline);
  const detail = cause ? `\nLast error: ${cause.message}` : '';
  throw new Error(`Still not true after ${timeoutMs} ms: ${condition}${detail}`, { cause });
}
