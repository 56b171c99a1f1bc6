// Each library behind one face: `consume(key)` is its own promise, `allowed` and `remaining` read what that gives.
import { once } from 'node:events';
import { watchRedis } from './troubles.mjs';

/** ioredis at its best for a peer. Auto-pipelining costs a turn of the event loop, so a lone call does better without. */
export async function peerRedis(url, pipelined = true) {
  const { Redis } = await import('ioredis');
  const client = new Redis(url, { enableAutoPipelining: pipelined });
  await once(client, 'ready');
  return client.on('error', () => {});
}

export async function flexibleLimiter({ redis, limit, periodMs, pipelined }) {
  const { RateLimiterMemory, RateLimiterRedis } = await import('rate-limiter-flexible');
  const options = {
    points: limit,
    duration: periodMs / 1000,
    keyPrefix: pipelined === false ? 'rlfl' : 'rlflx',
  };
  if (!redis) return new RateLimiterMemory(options);
  const storeClient = await peerRedis(redis, pipelined);
  return new RateLimiterRedis({ ...options, storeClient, inMemoryBlockOnConsumed: limit + 1 });
}

export async function nestLabStorage({ redis, pipelined }) {
  const { ThrottlerStorageRedisService } = await import('@nest-lab/throttler-storage-redis');
  return new ThrottlerStorageRedisService(await peerRedis(redis, pipelined));
}

export async function spillwayStorage({ redis }) {
  const { SpillwayThrottlerStorage } = await import('nestjs-spillway/throttler');
  const storage = new SpillwayThrottlerStorage({ redis, namespace: 'storage' });
  watchRedis(storage.events);
  return storage;
}

function ofStorage(storage, { limit, periodMs, pipelined }) {
  const name = pipelined === false ? 'lone' : 'default';
  return {
    consume: (key) => storage.increment(key, periodMs, limit, periodMs, name),
    allowed: (record) => !record.isBlocked,
    remaining: (record) => limit - record.totalHits,
  };
}

export const LIMITERS = {
  async spillway({ redis, limit, periodMs, options, namespace = 'bench' }) {
    const { createLimiter } = await import('nestjs-spillway/core');
    const limiter = createLimiter({ redis, namespace });
    watchRedis(limiter.events);
    const rate = `${limit}/${periodMs}ms`;
    const rule = options ? { rate, ...options } : rate;
    return {
      consume: (key) => limiter.consume(key, rule),
      allowed: (decision) => decision.allowed,
      remaining: (decision) => decision.remaining,
    };
  },
  async flexible(spec) {
    const limiter = await flexibleLimiter(spec);
    // It refuses by rejecting.
    return {
      consume: (key) => limiter.consume(key),
      allowed: () => true,
      remaining: (result) => result.remainingPoints,
    };
  },
  'nest-lab': async (spec) => ofStorage(await nestLabStorage(spec), spec),
  'spillway-storage': async (spec) => ofStorage(await spillwayStorage(spec), spec),
};
