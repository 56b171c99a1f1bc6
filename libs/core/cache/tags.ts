import { digest } from '../limiter/stored-key.js';

const MAX_TAGS = 1000;

export type Tags = string | number | readonly (string | number)[];

/** The form in which entries carry, and invalidations name, a key and tags. A key is a tag of its own kind. */
export function packTags(key: string | undefined, tags: Tags = []): string {
  const list: readonly unknown[] = Array.isArray(tags) ? tags : [tags];
  if (list.length > MAX_TAGS) throw new RangeError(`At most ${MAX_TAGS} cache tags can be given at once`);
  let packed = key === undefined ? '' : digest(`key:${key}`);
  for (const tag of list) {
    if (typeof tag !== 'string' && typeof tag !== 'number') {
      throw new TypeError(`A cache tag must be a string or a number, not ${typeof tag}`);
    }
    packed += digest(`tag:${tag}`);
  }
  return packed;
}
