import { startRedis, type RedisServerOptions, type TestRedis } from './redis.js';

/** A Redis for the enclosing suite. Its fields are there from the first test on. */
export function suiteRedis(options?: RedisServerOptions): TestRedis {
  const redis = {} as TestRedis;
  beforeAll(async () => void Object.assign(redis, await startRedis(options)));
  afterEach(() => redis.thaw());
  afterAll(() => redis.stop());
  return redis;
}
