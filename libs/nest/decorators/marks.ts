import type { CachePolicyOptions } from '../../core/cache/cache-policy.js';
import type { Tags } from '../../core/cache/tags.js';
import type { PriorityName } from '../../core/events/event-map.js';
import type { Duration } from '../../core/time/duration.js';
import type { FromRequest, Limits } from '../options.js';

export interface RateLimitOptions {
  /** Routes with the same name share their budgets. */
  name?: string;
  /** What one request takes from each of these limits. Default: 1. */
  cost?: number | FromRequest<number>;
}

export interface CacheFallbackOptions extends CachePolicyOptions {
  /** Who may be given one stored answer: everybody (`'public'`), one `'user'`, or one value of a dimension. */
  scope: string;
  /** Request headers that change the answer, besides `Accept-Language`. */
  vary?: string[];
  /** Names by which `SpillwayCache.invalidate` can remove the answer. Its path always does. */
  tags?: Tags | FromRequest<Tags>;
}

export interface DegradeOptions {
  /** The method of the same controller that gives the lighter answer. It gets the route's arguments. */
  handler: string;
}

export interface DeferOptions {
  /** A request that cannot run within this is refused instead. Default: `'10min'`. */
  maxWait?: Duration;
  /** The handler is safe to run again after a crash. */
  idempotent?: boolean;
}

/** What the decorators have said of one class or method. It is checked at boot, where the route has a name. */
export interface Marks {
  rateLimits?: ({ limits: Limits } & RateLimitOptions)[];
  priority?: PriorityName;
  cache?: CacheFallbackOptions;
  degrade?: DegradeOptions & { feature: string };
  defer?: DeferOptions;
  skip?: boolean;
}

const MARKS = 'spillway:marks';

export type ClassOrMethodDecorator = ClassDecorator & MethodDecorator;

export function marksOf(target: object): Marks {
  return (Reflect.getMetadata(MARKS, target) as Marks | undefined) ?? {};
}

/** A method with decorators of its own is not exempt just because its class is. */
export function isExempt(own: Marks, inherited: Marks): boolean {
  return own.skip ?? (Object.keys(own).length === 0 && inherited.skip === true);
}

export function mark(change: (marks: Marks) => Marks): ClassOrMethodDecorator {
  return (target: object, _method?: string | symbol, descriptor?: PropertyDescriptor) => {
    const holder = (descriptor?.value as object | undefined) ?? target;
    const marks = marksOf(holder);
    Reflect.defineMetadata(MARKS, { ...marks, ...change(marks) }, holder);
  };
}
