import { ConfigError } from '../config/config-error.js';
import { name, unlessBlank } from '../config/fields.js';
import type { RedisTarget } from './target.js';

export const namespaceField = unlessBlank(name);

/** The namespace to use, which only an app without any Redis may leave out. */
export function namespaceFor(
  namespace: string | undefined,
  targets: readonly (RedisTarget | undefined)[],
  where: string,
): string {
  if (namespace !== undefined || targets.every((target) => target === undefined)) return namespace ?? 'local';
  const problem =
    "is required with redis, so that two apps never share budgets or a queue; name your app, as in 'shop'";
  throw new ConfigError(['namespace'], problem, where);
}
