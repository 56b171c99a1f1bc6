import { STATUS_CODES } from 'node:http';
import { jsonAnswer, secondsOf, type Answer } from './answer.js';

export interface Problem {
  status: number;
  detail: string;
  /** Default: `about:blank`, whose title is the status's. */
  type?: string;
  title?: string;
  retryAfterMs?: number | undefined;
  /** More members of the document. */
  members?: Record<string, unknown>;
  headers?: Record<string, string>;
}

/** An RFC 9457 problem document. */
export function problem({
  status,
  detail,
  type = 'about:blank',
  title,
  retryAfterMs,
  members,
  headers,
}: Problem): Answer {
  const seconds = retryAfterMs === undefined ? undefined : secondsOf(retryAfterMs);
  const document = {
    type,
    title: title ?? STATUS_CODES[status],
    status,
    detail,
    retry_after: seconds,
    ...members,
  };
  return jsonAnswer(status, JSON.stringify(document), {
    'content-type': 'application/problem+json',
    ...(seconds !== undefined && { 'retry-after': String(seconds) }),
    ...headers,
  });
}
