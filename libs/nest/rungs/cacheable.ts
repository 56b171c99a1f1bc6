import type { OutgoingHttpHeaders } from 'node:http';
import type { Hit } from '../../core/cache/tiered-cache.js';
import { NO_BODY, type Answer } from '../answers/answer.js';

/** True of one exchange, and not of the answer. */
const PER_EXCHANGE =
  /^(date|age|connection|keep-alive|transfer-encoding|content-length|server-timing|traceparent|tracestate|x-(request|correlation|trace)-id|x-response-time|(x-)?ratelimit.*|access-control-.*)$/;

/** Compression and CORS add these after, or apart from, what is stored. */
const VARIES_OUTSIDE = ['accept-encoding', 'origin'];
/** These say who the user is, which a key of that scope already holds. */
const CREDENTIALS = ['authorization', 'cookie'];

const textOf = (value: OutgoingHttpHeaders[string]) => [value ?? []].flat().join(', ');

const listOf = (value: OutgoingHttpHeaders[string]) =>
  textOf(value)
    .toLowerCase()
    .split(',')
    .map((item) => item.trim().split('=', 1)[0]!)
    .filter(Boolean);

/** The headers that the handler and its interceptors set. Middleware sets its own again on every request. */
export function headersOfAnswer(
  before: OutgoingHttpHeaders,
  after: OutgoingHttpHeaders,
): Record<string, string> {
  const own = Object.entries(after).filter(
    ([name, value]) => value !== before[name] && !PER_EXCHANGE.test(name),
  );
  return Object.fromEntries(own.map(([name, value]) => [name, textOf(value)]));
}

/** Whether a 200 with these headers may be given to later requests of `scope`. */
export function mayStore(headers: OutgoingHttpHeaders, scope: string): boolean {
  const directives = listOf(headers['cache-control']);
  const forOneUser = scope !== 'user' && directives.includes('private');
  return headers['set-cookie'] === undefined && !directives.includes('no-store') && !forOneUser;
}

/** A request header that the app says its answer depends on, and that the key lacks. */
export function unkeyedHeader(headers: OutgoingHttpHeaders, keyed: readonly string[], scope: string) {
  if (headers['content-encoding'] && !keyed.includes('accept-encoding')) return 'accept-encoding';
  const known = [...keyed, ...VARIES_OUTSIDE, ...(scope === 'user' ? CREDENTIALS : [])];
  return listOf(headers.vary).find((name) => !known.includes(name));
}

/** RFC 9110's weak comparison. */
export function matchesEtag(ifNoneMatch: string | undefined, etag: string | undefined): boolean {
  if (ifNoneMatch === undefined || etag === undefined) return false;
  const opaque = (tag: string) => tag.trim().replace(/^W\//, '');
  return ifNoneMatch.trim() === '*' || ifNoneMatch.split(',').some((tag) => opaque(tag) === opaque(etag));
}

export function notModified(headers: Answer['headers']): Answer {
  const { 'content-type': _type, ...kept } = headers;
  return { status: 304, headers: kept, body: NO_BODY };
}

/** `degraded` is absent for a fresh copy that nothing forced. */
export function cachedAnswer(
  { entry, ageMs }: Hit,
  degraded: string | undefined,
  ifNoneMatch: string | undefined,
): Answer {
  const headers: Record<string, string> = { age: String(Math.floor(ageMs / 1000)), ...entry.headers };
  if (degraded) headers['spillway-degraded'] = degraded;
  return matchesEtag(ifNoneMatch, headers.etag)
    ? notModified(headers)
    : { status: 200, headers, body: entry.body };
}
