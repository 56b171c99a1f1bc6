const FIRST_BACKOFF_MS = 200;
const LONGEST_BACKOFF_MS = 10_000;
const LONGEST_JITTER_MS = 5000;

/** Rejects with the signal's reason, as `fetch` does. */
export function sleep(ms: number, signal: AbortSignal | null | undefined): Promise<void> {
  return new Promise((resolve, reject) => {
    signal?.throwIfAborted();
    const abort = () => {
      clearTimeout(timer);
      reject(signal?.reason);
    };
    const timer = setTimeout(() => {
      signal?.removeEventListener('abort', abort);
      resolve();
    }, Math.ceil(ms));
    signal?.addEventListener('abort', abort, { once: true });
  });
}

/** Never less than `ms`, so that callers who were refused together come back apart, and none early. */
export const withJitter = (ms: number) => ms + Math.random() * Math.min(ms / 2, LONGEST_JITTER_MS);

export const backoffMs = (failures: number) => Math.min(FIRST_BACKOFF_MS * 2 ** failures, LONGEST_BACKOFF_MS);
