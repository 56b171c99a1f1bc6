import type { LimitReason } from '../../core/events/event-map.js';
import type { RouteReading } from '../limits/plan.js';
import type { Answer } from './answer.js';
import { problem, type Problem } from './problem.js';

/** Why a request cannot run now. */
export type Stop =
  | { readonly cause: LimitReason; readonly reading: RouteReading; readonly policies: string[] }
  | { readonly cause: 'overload' | 'denied'; readonly reading?: undefined };

export const OVERLOAD: Stop = { cause: 'overload' };
export const DENIAL: Stop = { cause: 'denied' };

const TYPES = 'https://iana.org/assignments/http-problem-types#';
const QUOTA = { status: 429, type: `${TYPES}quota-exceeded`, title: 'Too many requests' };
const CAPACITY = {
  status: 503,
  type: `${TYPES}temporary-reduced-capacity`,
  title: 'Temporarily reduced capacity',
};

const PROBLEMS: Record<Stop['cause'], Problem> = {
  limit: { ...QUOTA, detail: 'The request is over a limit.' },
  lockout: { ...QUOTA, detail: 'The caller went over a limit, and is locked out for now.' },
  cost: { ...QUOTA, detail: 'The request costs more than the limit ever allows at once.' },
  backlog: { ...QUOTA, detail: 'Earlier requests are waiting for this limit.' },
  shrunk: { ...CAPACITY, detail: 'The service is under strain, and admits fewer requests for now.' },
  outage: { ...CAPACITY, detail: 'The service admits fewer requests for now.' },
  overload: { ...CAPACITY, detail: 'The service is overloaded.', retryAfterMs: 1000 },
  denied: { status: 403, detail: 'The caller is not allowed to use this service.' },
};

/** The header that tells a caller for certain that the handler did not run. */
export const REFUSED = 'spillway-refused';

export function stopFor(reading: RouteReading, readings: readonly RouteReading[]): Stop {
  const violated = readings.filter(({ reason, check }) => reason !== undefined && !check.meter.rule.shadow);
  return { cause: reading.reason!, reading, policies: violated.map(({ check }) => check.meter.name) };
}

/** What any transport tells a caller of a stop. */
export function describeStop(stop: Stop): Problem {
  const described = PROBLEMS[stop.cause];
  if (stop.reading === undefined) return described;
  return {
    retryAfterMs: stop.reading.retryAfterMs,
    members: { 'violated-policies': stop.policies },
    ...described,
  };
}

/** `note` says why a rung that the route has could not answer. */
export function refusal(stop: Stop, headers: Record<string, string> = {}, note?: string): Answer {
  const described = { headers: { [REFUSED]: stop.cause, ...headers }, ...describeStop(stop) };
  if (note) described.detail += ` ${note}`;
  return problem(described);
}
