import { z } from 'zod';
import { count, duration, unlessBlank } from '../config/fields.js';
import { redisTarget } from '../redis/target.js';

const MIB = 1024 * 1024;
const secrets = z
  .array(z.string().trim())
  .refine(
    (all) => all.every(({ length }) => length >= 16),
    'must have at least 16 characters; `openssl rand -hex 32` makes a good one',
  );

export const deferralSchema = z.strictObject({
  redis: redisTarget,
  secret: unlessBlank(
    z.preprocess(
      // A list usually comes from environment variables, of which the older one may be unset.
      (value) => [value].flat().filter((one) => one !== undefined && one !== ''),
      secrets,
    ),
  ),
  acceptVolatileRedis: z.boolean().default(false),
  waitForReplicas: z.int().min(0).optional(),
  deadline: duration.prefault('250ms'),
  role: z.enum(['both', 'serve', 'drain']).default('both'),
  concurrency: count.default(32),
  maxDepth: count.default(200_000),
  maxBytes: count.default(1024 * MIB),
  maxBodyBytes: count.default(MIB),
  maxPerCaller: count.default(1000),
  keepResults: duration.prefault('1h'),
});

export type DeferralSettings = z.output<typeof deferralSchema>;
