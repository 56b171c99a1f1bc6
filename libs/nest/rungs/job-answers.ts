import { isUtf8 } from 'node:buffer';
import type { OutgoingHttpHeaders } from 'node:http';
import { isFinal, type JobStatus } from '../../core/deferral/status.js';
import type { StoredResponse } from '../../core/deferral/stored.js';
import { jsonAnswer, secondsOf, type Answer } from '../answers/answer.js';

/** No cookie, and nothing else that is meant for one connection or one moment. */
const KEPT_HEADERS = [
  'content-type',
  'content-language',
  'content-disposition',
  'content-location',
  'content-encoding',
  'location',
  'etag',
  'last-modified',
  'link',
  'retry-after',
  'www-authenticate',
  'spillway-degraded',
];

/** An estimate can be wrong, and a caller should hear soon if its request ran early. */
const LONGEST_POLL_PAUSE_MS = 60_000;

export function storedResponse(
  status: number,
  headers: OutgoingHttpHeaders,
  body: Buffer | undefined,
): StoredResponse {
  const kept = KEPT_HEADERS.filter((name) => headers[name] !== undefined);
  return {
    status,
    headers: Object.fromEntries(kept.map((name) => [name, [headers[name]].flat().join(', ')])),
    body: body ?? Buffer.alloc(0),
    ...(body === undefined && { bodyOmitted: true }),
  };
}

function isJson(text: string): boolean {
  try {
    JSON.parse(text);
    return true;
  } catch {
    return false;
  }
}

/** A JSON body goes in as it is, since parsing and writing it again would round large numbers. */
function responseJson({ body, ...head }: StoredResponse): string {
  const text = isUtf8(body) ? body.toString() : undefined;
  const json = text !== undefined && /[/+]json\b/i.test(head.headers['content-type'] ?? '') && isJson(text);
  const encoding = json ? 'json' : text === undefined ? 'base64' : 'text';
  const bodyJson = json ? text : JSON.stringify(text ?? body.toString('base64'));
  return `${JSON.stringify({ encoding, ...head }).slice(0, -1)},"body":${bodyJson}}`;
}

export function statusAnswer(code: number, status: JobStatus, headers: Record<string, string> = {}): Answer {
  const json =
    status.state === 'done'
      ? `{"state":"done","response":${responseJson(status.response)}}`
      : JSON.stringify(status);
  const pauseMs = status.state === 'queued' ? Math.min(status.estimatedWaitMs, LONGEST_POLL_PAUSE_MS) : 0;
  const polled = code === 202 || !isFinal(status);
  return jsonAnswer(code, json, polled ? { 'retry-after': String(secondsOf(pauseMs)), ...headers } : headers);
}
