import type { RouteReading } from '../limits/plan.js';
import type { Settings } from '../options.js';

/** Of our headers, those that a browser's script may read only if they are exposed. */
export const EXPOSED_HEADERS =
  'Retry-After, RateLimit, RateLimit-Policy, X-RateLimit-Limit, X-RateLimit-Remaining, X-RateLimit-Reset, ' +
  'Spillway-Degraded, Spillway-Refused, Idempotent-Replayed, Location, Age, ETag';

/** For a limit that refused, the reset is when it admits again, so that it agrees with `Retry-After`. */
function resetSeconds({ retryAfterMs, resetAfterMs }: RouteReading): number {
  return Math.ceil((retryAfterMs ?? resetAfterMs) / 1000);
}

/** Calls `set` with each header that tells the caller how its limits stand. Shadow rules are not told. */
export function eachLimitHeader(
  style: Settings['headers'],
  readings: readonly RouteReading[],
  set: (name: string, value: string) => void,
): void {
  let policies = '';
  let states = '';
  let tightest: RouteReading | undefined;
  for (const reading of readings) {
    const { meter } = reading.check;
    if (meter.rule.shadow) continue;
    const separator = tightest ? ', ' : '';
    policies += separator + meter.policy;
    states += `${separator}"${meter.name}";r=${reading.remaining};t=${resetSeconds(reading)}`;
    if (tightest === undefined || reading.remaining < tightest.remaining) tightest = reading;
  }
  if (tightest === undefined) return;
  if (style === 'draft' || style === 'both') {
    set('ratelimit-policy', policies);
    set('ratelimit', states);
  }
  if (style === 'legacy' || style === 'both') {
    set('x-ratelimit-limit', String(tightest.check.meter.rule.limit));
    set('x-ratelimit-remaining', String(tightest.remaining));
    set('x-ratelimit-reset', String(resetSeconds(tightest)));
  }
}
