import { z } from 'zod';
import { duration, unlessBlank } from '../../../core/config/fields.js';
import type { Author } from '../../../core/policy/audit-trail.js';
import type { Desk } from '../desk.js';

/** An admin request that has passed the token check. */
export interface AdminRequest {
  /** What `:name` matched in the action's path. */
  name: string;
  query: URLSearchParams;
  text: string;
  /** The JSON body, or `{}` if there is none. */
  json(): unknown;
  author: Author;
}

/** Answers with what it returns. A `ConfigError` is a 400. */
export type Action = (desk: Desk, request: AdminRequest) => object | Promise<object>;

/** An admin request that cannot be met, for a cause other than bad input. */
export class AdminError extends Error {
  constructor(
    readonly status: number,
    detail: string,
  ) {
    super(detail);
  }
}

/** The fields that any lasting change takes. */
export const terms = { for: unlessBlank(duration), reason: unlessBlank(z.string().max(200)) };

export function bodyOf<Shape extends z.ZodRawShape>(shape: Shape) {
  return z.strictObject(shape, 'the body must be a JSON object');
}
