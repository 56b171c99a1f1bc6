import { resolve } from 'node:path';
import { z } from 'zod';

const environment = z.object({
  PORT: z.coerce.number().int().min(0).max(65_535).default(3000),
  HOST: z.string().default('127.0.0.1'),
  ADAPTER: z.enum(['express', 'fastify']).default('express'),
  /** Holds the database and the generated secrets. Instances on one machine can share it. */
  DATA_DIR: z
    .string()
    .default('.data')
    .transform((path) => resolve(path)),
  REDIS_URL: z.string().optional(),
  /** A Redis that writes to disk, for deferred orders. Default: `REDIS_URL`. */
  QUEUE_REDIS_URL: z.string().optional(),
  POLICY_FILE: z.string().optional(),
  /** How many proxies stand in front of the shop, or their addresses: `1`, `loopback`, `10.0.0.0/8`. */
  TRUST_PROXY: z.union([z.coerce.number().int().min(0), z.string()]).optional(),
  /** How long readiness fails before the shop stops taking requests. */
  DRAIN_DELAY: z.string().optional(),
});

// A variable that is set but empty, as Compose passes them, counts as not set.
const variables = Object.entries(process.env).map(([name, value]) => [name, value?.trim() || undefined]);
const parsed = environment.safeParse(Object.fromEntries(variables));
if (!parsed.success) throw new Error(`The environment is not valid:\n${z.prettifyError(parsed.error)}`);

export const settings = parsed.data;
