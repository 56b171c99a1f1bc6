export interface ClientOptions {
  /** What relative URLs are resolved against, as by `new URL(url, baseUrl)`. */
  baseUrl?: string | URL;
  /** Default: the global `fetch`. */
  fetch?: (request: Request, init: RequestInit) => Promise<Response>;
  /** The most repeats of one call. Default: 3. */
  retries?: number;
  /** Repeats earned by each call, on top of a reserve of 10. Default: 0.1. */
  retryRatio?: number;
  /** How long after its start a call may still be held back or repeated. Default: 30,000. */
  maxWaitMs?: number;
  /** The longest that a call is held because `RateLimit` says the budget is spent. 0 turns pacing off. Default: 10,000. */
  maxPaceMs?: number;
  /** How long a 202 is followed. Default: 900,000. */
  maxDeferredMs?: number;
  /** The memory for last copies. 0 turns them off. Default: 4 MiB. */
  copyBytes?: number;
  /** The oldest copy that may be used. Default: 300,000. */
  maxCopyAgeMs?: number;
  /** Whether unsafe requests get an `Idempotency-Key` when they have none. Default: true. */
  idempotencyKeys?: boolean;
  /** Who is signed in, where the client cannot see the credentials: cookies in a browser, or a `fetch` of your own. */
  identity?: () => string | null | undefined;
  /** Names the budget that a request draws on. Default: its method and URL, without the query and ids. */
  budgetOf?: (request: Request) => string;
}

const AMOUNTS = {
  retries: 3,
  retryRatio: 0.1,
  maxWaitMs: 30_000,
  maxPaceMs: 10_000,
  maxDeferredMs: 900_000,
  copyBytes: 4 * 2 ** 20,
  maxCopyAgeMs: 300_000,
};

/** Timers fire at once beyond this. */
const LARGEST = 2 ** 31 - 1;

export type Settings = ClientOptions & typeof AMOUNTS;

export function readOptions(options: ClientOptions): Settings {
  const settings = { ...options, ...AMOUNTS };
  for (const name of Object.keys(AMOUNTS) as (keyof typeof AMOUNTS)[]) {
    const value = options[name] ?? AMOUNTS[name];
    if (typeof value !== 'number' || !(value >= 0 && value <= LARGEST)) {
      throw new RangeError(`${name} must be a number from 0 to ${LARGEST}, not ${String(value)}`);
    }
    settings[name] = value;
  }
  return settings;
}
