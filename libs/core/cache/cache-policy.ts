import { z } from 'zod';
import { duration } from '../config/fields.js';
import type { Duration } from '../time/duration.js';

export interface CachePolicyOptions {
  /** How long a copy answers in place of the origin. Without it, the cache is a fallback only. */
  ttl?: Duration;
  /** How much longer a copy is kept as a fallback. Default: `'10min'`. */
  stale?: Duration;
  /** How long to wait for the origin when there is a copy to fall back on. Default: `'2s'`. */
  timeout?: Duration;
}

export const cachePolicyFields = {
  ttl: duration.default(0),
  stale: duration.prefault('10min'),
  timeout: duration.prefault('2s'),
};

/** In milliseconds. */
export type CachePolicy = z.output<z.ZodObject<typeof cachePolicyFields>>;
