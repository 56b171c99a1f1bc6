import { discard } from './answer.js';
import { retryAfterMs } from './headers.js';
import { backoffMs, sleep, withJitter } from './wait.js';

/** `pending`: it may still run. `unknown`: the server has no record of it, or would not say. */
export type DeferredOutcome = 'expired' | 'cancelled' | 'interrupted' | 'pending' | 'unknown';

/** A deferred request gave no response. */
export class DeferredError extends Error {
  override readonly name = 'DeferredError';
  readonly #statusUrl: string;

  constructor(
    readonly state: DeferredOutcome,
    reason: string | undefined,
    statusUrl: string,
  ) {
    super(`The deferred request is ${state}${reason ? `: ${reason}` : ''}`);
    this.#statusUrl = statusUrl;
  }

  /** For `follow` or `cancel`. It is a credential, so logging the error does not print it. */
  get statusUrl(): string {
    return this.#statusUrl;
  }
}

interface StoredResponse {
  status: number;
  headers: Record<string, string>;
  encoding: 'json' | 'text' | 'base64';
  body: unknown;
}

type Status =
  | { state: 'queued' | 'running' }
  | { state: 'done'; response: StoredResponse }
  | { state: 'expired' | 'cancelled' | 'interrupted' | 'unknown'; reason?: string };

export type Send = (request: Request, init: RequestInit) => Promise<Response>;

const LONG_POLL_SECONDS = 20;
/** A poll that takes this much longer than it asked for is on a dead connection. */
const POLL_GRACE_MS = 5000;
const SHORTEST_POLL_GAP_MS = 250;
const BODILESS = new Set([204, 205, 304]);
const ABOUT_THE_REQUEST = /^(content-|if-|accept$|range$|prefer$|idempotency-key$)/;

/** Where a Spillway 202 says to look. Another origin is not followed, since the polls carry the caller's headers. */
export function statusUrlOf(request: Request, response: Response): string | undefined {
  const location = response.headers.get('location');
  if (response.status !== 202 || response.headers.get('spillway-degraded') !== 'deferred' || !location) {
    return undefined;
  }
  const url = new URL(location, response.url || request.url);
  return url.origin === new URL(request.url).origin ? url.href : undefined;
}

/** A gateway in front of the status URL may want the credentials that the request had. */
export function credentialsOf({ headers, credentials }: Request): RequestInit {
  return { credentials, headers: [...headers].filter(([name]) => !ABOUT_THE_REQUEST.test(name)) };
}

function revive({ status, headers, encoding, body }: StoredResponse): Response {
  if (BODILESS.has(status)) return new Response(null, { status, headers });
  if (encoding === 'json') return new Response(JSON.stringify(body), { status, headers });
  const text = body as string;
  const content = encoding === 'base64' ? Uint8Array.from(atob(text), (byte) => byte.charCodeAt(0)) : text;
  return new Response(content, { status, headers });
}

/** One look at the status URL. No `status` means that the server could not say just now. */
async function poll(send: Send, url: string, init: RequestInit, leftMs: number) {
  const waitSeconds = Math.min(LONG_POLL_SECONDS, Math.floor(leftMs / 1000));
  const headers = new Headers(init.headers);
  if (waitSeconds > 0) headers.set('prefer', `wait=${waitSeconds}`);
  const cutOff = new AbortController();
  const abort = () => cutOff.abort();
  const timer = setTimeout(abort, waitSeconds * 1000 + POLL_GRACE_MS);
  init.signal?.addEventListener('abort', abort);
  try {
    const pollInit = { ...init, headers, signal: cutOff.signal };
    const response = await send(new Request(url, pollInit), pollInit);
    const askedMs = retryAfterMs(response.headers);
    if (response.ok) return { askedMs, status: (await response.json()) as Status };
    discard(response);
    if (response.status >= 500 || response.status === 429 || response.status === 408) return { askedMs };
    return { status: { state: 'unknown', reason: `its status URL answered ${response.status}` } as Status };
  } catch {
    init.signal?.throwIfAborted();
    return {};
  } finally {
    clearTimeout(timer);
    init.signal?.removeEventListener('abort', abort);
  }
}

/** Polls until the request has run, and gives the response that it had. */
export async function follow(
  send: Send,
  url: string,
  init: RequestInit,
  { firstDelayMs, maxDeferredMs }: { firstDelayMs: number; maxDeferredMs: number },
): Promise<Response> {
  const deadline = performance.now() + maxDeferredMs;
  const leftMs = () => Math.max(0, deadline - performance.now());
  let delayMs = firstDelayMs;
  let failures = 0;
  do {
    await sleep(Math.min(withJitter(delayMs), leftMs()), init.signal);
    const startedAt = performance.now();
    const { status, askedMs = 0 } = await poll(send, url, init, leftMs());
    switch (status?.state) {
      case 'done':
        return revive(status.response);
      case 'queued':
      case 'running':
        failures = 0;
        // Time that the server held the poll counts as waiting.
        delayMs = Math.max(askedMs - (performance.now() - startedAt), SHORTEST_POLL_GAP_MS);
        break;
      case undefined:
        delayMs = Math.max(askedMs, backoffMs(failures++));
        break;
      default:
        throw new DeferredError(status!.state, status!.reason, url);
    }
  } while (leftMs() > 0);
  throw new DeferredError('pending', `no result within ${maxDeferredMs} ms`, url);
}

export async function cancel(send: Send, url: string, init: RequestInit): Promise<boolean> {
  const response = await send(new Request(url, { ...init, method: 'DELETE' }), { signal: init.signal });
  discard(response);
  if (response.ok || response.status === 409) return response.ok;
  const state = response.status === 404 ? 'unknown' : 'pending';
  throw new DeferredError(state, `cancelling it answered ${response.status}`, url);
}
