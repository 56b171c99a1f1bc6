import type { z } from 'zod';

/** A bad option, rule or policy. The message names the place and the cause. */
export class ConfigError extends Error {
  override readonly name = 'SpillwayConfigError';

  constructor(
    readonly path: readonly PropertyKey[],
    readonly problem: string,
    where?: string,
  ) {
    super([where, path.map(String).join('.'), problem].filter(Boolean).join(': '));
  }
}

/** Runs `read`, and says where a `ConfigError` from it happened. */
export function locate<T>(where: string | undefined, path: readonly PropertyKey[], read: () => T): T {
  try {
    return read();
  } catch (error) {
    if (!(error instanceof ConfigError)) throw error;
    throw new ConfigError([...path, ...error.path], error.problem, where);
  }
}

/** Checks `input` against `schema`, and throws a `ConfigError` for the first problem. */
export function parseConfig<Schema extends z.ZodType>(schema: Schema, input: unknown, where?: string) {
  const result = schema.safeParse(input);
  if (result.success) return result.data;
  const issue = result.error.issues[0]!;
  if (issue.code === 'unrecognized_keys') {
    throw new ConfigError([...issue.path, issue.keys[0]!], 'is not a known option', where);
  }
  throw new ConfigError(issue.path, issue.message, where);
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
