import type { Cluster, ClusterOptions, Redis, RedisOptions } from 'ioredis';
import { z } from 'zod';
import { unlessBlank } from '../config/fields.js';

/** A `redis://` or `rediss://` URL, ioredis options (Sentinel too), or the nodes of a Cluster. */
export type RedisTarget = string | RedisOptions | ClusterTarget;
export type ClusterTarget = { cluster: string[] } & ClusterOptions;
export type RedisClient = Redis | Cluster;

const isUrl = (value: unknown) =>
  typeof value === 'string' && /^(rediss?:\/\/|\/)/.test(value) && URL.canParse(value, 'redis://socket');

/** No message repeats the value, which may hold a password. */
function problemWith(target: unknown): string | undefined {
  if (typeof target === 'string') return isUrl(target) ? undefined : 'must start with redis:// or rediss://';
  if (typeof target !== 'object' || target === null || Array.isArray(target)) {
    return 'must be a URL, ioredis options or { cluster: [urls] }';
  }
  if ('sendCommand' in target)
    return 'must be a URL or options, not a client: Spillway opens its own connections';
  if ('url' in target) return 'has no url field: give the URL itself';
  if ('keyPrefix' in target && target.keyPrefix) return 'cannot have a keyPrefix: use namespace';
  if ('cluster' in target) {
    const nodes = target.cluster;
    if (!Array.isArray(nodes) || nodes.length === 0 || !nodes.every(isUrl)) {
      return 'cluster must be a list of redis:// or rediss:// URLs';
    }
  }
  return undefined;
}

export const redisTarget = unlessBlank(
  z.custom<RedisTarget>((target) => !problemWith(target), { error: (issue) => problemWith(issue.input) }),
);

export function isCluster(target: RedisTarget): target is ClusterTarget {
  return typeof target === 'object' && 'cluster' in target;
}

const retryStrategy = (attempt: number) => Math.min(attempt * 50, 500);

/** A command either reaches Redis now or fails: one that is queued or sent again would be charged late or twice. */
const FAIL_FAST = {
  enableOfflineQueue: false,
  autoResendUnfulfilledCommands: false,
  maxRetriesPerRequest: 0,
} satisfies RedisOptions;

/** A connection can die without a word, and TCP takes minutes to notice. BullMQ blocks for up to 10 s. */
const SILENCE_MS = { 'fail-fast': 5000, patient: 12_000 };

const RECOVER_ALONE = {
  retryStrategy,
  sentinelRetryStrategy: retryStrategy,
  sentinelCommandTimeout: 1000,
  failoverDetector: true,
  connectTimeout: 3000,
  disconnectTimeout: 100,
  // A demoted master: connecting again asks Sentinel, or DNS, for the new one.
  reconnectOnError: (error: Error) => error.message.includes('READONLY'),
} satisfies RedisOptions;

/**
 * Opens a connection. A `patient` one, for subscribers and workers, waits for Redis; any other fails fast,
 * whatever the user's options say.
 */
export async function openClient(target: RedisTarget, mode: 'fail-fast' | 'patient'): Promise<RedisClient> {
  const { Redis, Cluster } = await import('ioredis');
  const failFast = mode === 'fail-fast';
  const defaults = { ...RECOVER_ALONE, socketTimeout: SILENCE_MS[mode] };
  const forced = { ...(failFast ? FAIL_FAST : { maxRetriesPerRequest: null }), lazyConnect: false };
  if (typeof target === 'string') return new Redis(target, { ...defaults, ...forced });
  if (!isCluster(target))
    return new Redis({ ...defaults, ...target, ...forced } as RedisOptions & { replyMapping?: 'legacy' });

  const { cluster, ...options } = target;
  // ioredis applies a URL's credentials and TLS to that node alone, not to the nodes that it discovers.
  const seed = new URL(cluster[0]!);
  return new Cluster(cluster, {
    clusterRetryStrategy: retryStrategy,
    retryDelayOnTryAgain: 5,
    slotsRefreshInterval: 5000,
    ...options,
    ...(failFast && { enableOfflineQueue: false, retryDelayOnFailover: 0, retryDelayOnClusterDown: 0 }),
    lazyConnect: false,
    redisOptions: {
      ...(seed.username && { username: decodeURIComponent(seed.username) }),
      ...(seed.password && { password: decodeURIComponent(seed.password) }),
      ...(seed.protocol === 'rediss:' && { tls: {} }),
      disconnectTimeout: defaults.disconnectTimeout,
      socketTimeout: defaults.socketTimeout,
      ...options.redisOptions,
      maxRetriesPerRequest: forced.maxRetriesPerRequest,
    },
  } as ClusterOptions & { replyMapping?: 'legacy' });
}
