import type { ExecutionContext } from '@nestjs/common';
import type { Registry } from 'prom-client';
import { z } from 'zod';
import type { AdmissionOptions } from '../core/admission/admission.js';
import { cacheSchema } from '../core/cache/tiered-cache.js';
import { ConfigError, parseConfig } from '../core/config/config-error.js';
import { callback, name, unlessBlank, urlPath } from '../core/config/fields.js';
import { deferralSchema } from '../core/deferral/options.js';
import type { FeaturesOptions } from '../core/features/feature-flags.js';
import { healthSchema, type HealthOptions } from '../core/health/health-monitor.js';
import { engineSchema } from '../core/limiter/engine.js';
import type { RuleOptions } from '../core/limiter/rule.js';
import type { CallerLists } from '../core/policy/layer.js';
import { namespaceField, namespaceFor } from '../core/redis/namespace.js';
import { redisTarget, type RedisTarget } from '../core/redis/target.js';
import type { Duration } from '../core/time/duration.js';

/** `req` is the framework's own request, with whatever the app has put on it. */
// oxlint-disable-next-line typescript/no-explicit-any -- only the app knows its request's type
export type FromRequest<Value> = (req: any, context: ExecutionContext) => Value;

export type RouteRule = string | (RuleOptions & { key?: FromRequest<unknown> });
export type RouteRules = RouteRule | readonly RouteRule[];

/** Rules by dimension: `total`, `ip`, `user`, one of the module's `dimensions`, or any name for a rule with a `key`. */
export type Limits = Record<string, RouteRules | FromRequest<RouteRules | undefined>>;

/** A Terminus health indicator function. */
export type Indicator = () => unknown;

export interface SpillwayOptions {
  /** Without it, everything is kept in this process and `@Defer` refuses. */
  redis?: RedisTarget;
  /** Required with Redis, so that two apps never share budgets or a queue. */
  namespace?: string;
  /** Who the request's user is. Default: `req.user`'s `id`, `userId` or `sub`. */
  user?: FromRequest<unknown>;
  /** More ways to tell callers apart, read after the app's guards. */
  dimensions?: Record<string, FromRequest<unknown>>;
  /** Budgets that all routes share. They always refuse, whatever rungs a route has. */
  limits?: Limits;
  /** Callers whom no limit applies to, by dimension. `ip` takes addresses and CIDR ranges. */
  allow?: CallerLists;
  /** Callers who get a 403, in the same form. It beats `allow`. */
  deny?: CallerLists;
  features?: FeaturesOptions;
  limiter?: z.input<typeof engineSchema> & { redis?: RedisTarget; ipv6Prefix?: number };
  cache?: z.input<typeof cacheSchema> & { redis?: RedisTarget };
  defer?: Omit<z.input<typeof deferralSchema>, 'redis' | 'secret'> & {
    redis?: RedisTarget;
    /** Seals stored requests. In a list, the first seals and any opens. */
    secret?: string | readonly (string | undefined)[];
    /** Where status URLs live. Default: `/spillway/jobs` under the global prefix. */
    path?: string;
    keepResults?: Duration;
  };
  health?: HealthOptions & {
    /** Default: `/health`. */
    path?: string;
    /** Dependencies without which this instance is not ready. */
    critical?: Indicator[];
  };
  /** `false` turns admission control off. */
  admission?: AdmissionOptions | false;
  /** Without a token there is no admin API, dashboard or `/metrics`. */
  admin?: { token?: string; path?: string };
  /** `registry` is a prom-client registry of the app's own, to add the metrics to. */
  metrics?: { path?: string; registry?: Registry };
  policyFile?: string;
  /** `draft` (default) sends `RateLimit` and `RateLimit-Policy`; `legacy` sends `X-RateLimit-*`. */
  headers?: 'draft' | 'legacy' | 'both' | 'none';
  /** With `false`, limits and rungs apply only where the app uses `SpillwayGuard`. */
  global?: boolean;
}

const WHERE = 'SpillwayModule';
const BUILT_IN_DIMENSIONS = ['total', 'ip', 'user'];

const callerLists = z.record(name, z.array(z.union([z.string(), z.number().transform(String)])));
const adminToken = z
  .string()
  .min(
    16,
    'must have at least 16 characters, or it could be guessed; `openssl rand -hex 32` makes a good one',
  );

const registry = z.custom<Registry>(
  (value) => 'registerMetric' in Object(value),
  'must be a prom-client Registry',
);

const schema = z.strictObject({
  redis: redisTarget,
  namespace: namespaceField,
  user: callback<FromRequest<unknown>>().optional(),
  dimensions: z.record(name, callback<FromRequest<unknown>>()).default({}),
  limits: z.custom<Limits>().default({}),
  allow: callerLists.default({}),
  deny: callerLists.default({}),
  features: z.custom<FeaturesOptions>().optional(),
  limiter: engineSchema.extend({ ipv6Prefix: z.int().min(16).max(128).default(64) }).prefault({}),
  cache: cacheSchema.prefault({}),
  defer: deferralSchema.extend({ path: urlPath.optional() }).prefault({}),
  health: healthSchema
    .extend({ path: urlPath.default('/health'), critical: z.array(callback<Indicator>()).default([]) })
    .prefault({}),
  admission: z.custom<AdmissionOptions | false>().optional(),
  admin: z.strictObject({ token: unlessBlank(adminToken), path: urlPath.default('/spillway') }).prefault({}),
  metrics: z.strictObject({ path: urlPath.default('/metrics'), registry: registry.optional() }).prefault({}),
  policyFile: unlessBlank(z.string()),
  headers: z.enum(['draft', 'legacy', 'both', 'none']).default('draft'),
  global: z.boolean().default(true),
});

export type Settings = z.output<typeof schema> & { namespace: string };

/** Checks the options and fills in the defaults. Each part's `redis` falls back on the shared one. */
export function readOptions(options: SpillwayOptions | undefined): Settings {
  const settings = parseConfig(schema, options ?? {}, WHERE);
  const taken = BUILT_IN_DIMENSIONS.find((dimension) => dimension in settings.dimensions);
  if (taken) throw new ConfigError(['dimensions', taken], 'is built in, and cannot be redefined here', WHERE);

  const parts = [settings.limiter, settings.cache, settings.defer];
  for (const part of parts) part.redis ??= settings.redis;
  const targets = parts.map((part) => part.redis);
  settings.redis ??= targets.find((target) => target !== undefined);
  return { ...settings, namespace: namespaceFor(settings.namespace, targets, WHERE) };
}
