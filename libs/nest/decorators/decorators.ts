import type { PriorityName } from '../../core/events/event-map.js';
import type { Limits } from '../options.js';
import { mark } from './marks.js';
import type {
  CacheFallbackOptions,
  ClassOrMethodDecorator,
  DeferOptions,
  DegradeOptions,
  RateLimitOptions,
} from './marks.js';

/** Limits by dimension. On a class, each route gets budgets of its own unless they have a `name`. */
export function RateLimit(limits: Limits, options: RateLimitOptions = {}): ClassOrMethodDecorator {
  return mark(({ rateLimits = [] }) => ({ rateLimits: [...rateLimits, { ...options, limits }] }));
}

/** Under overload, `low` is shed first and `critical` last. Default: `normal`. */
export function Priority(priority: PriorityName): ClassOrMethodDecorator {
  return mark(() => ({ priority }));
}

/** Answers a GET with its last good 200 on a limit, overload, a 5xx or a timeout, and with `ttl` at any time. */
export function CacheFallback(options: CacheFallbackOptions): ClassOrMethodDecorator {
  return mark(() => ({ cache: { ...options } }));
}

/** Runs a lighter handler while `feature` is degraded, and on a limit or overload. */
export function Degrade(feature: string, options: DegradeOptions): ClassOrMethodDecorator {
  return mark(() => ({ degrade: { ...options, feature } }));
}

/** Answers 202 and runs the request later, on a limit or overload. It also honours `Idempotency-Key`. */
export function Defer(options: DeferOptions = {}): ClassOrMethodDecorator {
  return mark(() => ({ defer: options }));
}

/** Exempts a route from limits, lists and admission. `false` takes one method back from an exempt class. */
export function SkipSpillway(skip = true): ClassOrMethodDecorator {
  return mark(() => ({ skip }));
}
