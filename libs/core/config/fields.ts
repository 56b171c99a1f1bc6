import { z } from 'zod';
import { parseDuration } from '../time/duration.js';
import { ConfigError } from './config-error.js';

/** A text field read by one of our own parsers, whose `ConfigError` becomes the field's problem. */
export function parsedText<T>(parse: (text: string) => T, expected: string) {
  return z.string({ error: expected }).transform((text, context) => {
    try {
      return parse(text);
    } catch (error) {
      if (!(error instanceof ConfigError)) throw error;
      context.addIssue({ code: 'custom', message: error.problem });
      return z.NEVER;
    }
  });
}

/** A duration such as `'5s'`, read as milliseconds. */
export const duration = parsedText(parseDuration, "must be a duration with a unit, such as '5s'");

export const count = z.int().positive();

export function callback<Callback>() {
  return z.custom<Callback>((value) => typeof value === 'function', 'must be a function');
}

/** Names end up in Redis keys, headers and metric labels, so their alphabet is small. */
export const name = z
  .string()
  .regex(/^[\w.-]{1,64}$/, 'must be 1 to 64 letters, digits, dots, dashes or underscores');

/** A URL path, read as `/a/b` however its ends are written. */
export const urlPath = z
  .string()
  .regex(/^\/?[\w.~-]+(\/[\w.~-]+)*\/?$/, "must be a path, such as '/health'")
  .transform((path) => `/${path.replace(/^\/|\/$/g, '')}`);

/** An environment variable that is set but empty means the same as one that is not set. */
export function unlessBlank<Schema extends z.ZodType>(schema: Schema) {
  return z
    .preprocess((value) => (typeof value === 'string' ? value.trim() || undefined : value), schema.optional())
    .optional();
}
