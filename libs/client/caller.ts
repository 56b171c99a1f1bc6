import type { Settings } from './options.js';

/** Headers that differ from call to call without changing who asks, or for what. */
const PER_CALL = new Set([
  'baggage',
  'idempotency-key',
  'sentry-trace',
  'traceparent',
  'tracestate',
  'x-correlation-id',
  'x-request-id',
]);

interface Host {
  location?: { origin: string };
  process?: { versions?: { node?: string } };
}

function mayCarryCookies({ credentials, url }: Request): boolean {
  const host = globalThis as Host;
  if (credentials === 'omit') return false;
  if (host.location) return credentials === 'include' || new URL(url).origin === host.location.origin;
  return !host.process?.versions?.node;
}

/** Who is asking. Any header may be a credential, so all of them count. */
export function callerOf(request: Request, { identity }: Settings): string {
  const headers = [...request.headers].filter(([name]) => !PER_CALL.has(name));
  return JSON.stringify([identity?.(), request.credentials, headers]);
}

/** Whether `callerOf` tells every two users apart. It cannot where credentials are added out of its sight. */
export function isCallerKnown(request: Request, init: RequestInit, settings: Settings): boolean {
  if (settings.identity) return true;
  return !settings.fetch && !('dispatcher' in init) && !mayCarryCookies(request);
}
