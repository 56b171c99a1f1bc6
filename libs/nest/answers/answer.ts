import type { ServerResponse } from 'node:http';

/** A whole response. Header names are in lower case. */
export interface Answer {
  readonly status: number;
  readonly headers: Readonly<Record<string, string>>;
  readonly body: Buffer;
}

export const NO_BODY = Buffer.alloc(0);

export function jsonAnswer(status: number, json: string, headers: Record<string, string> = {}): Answer {
  const all = { 'content-type': 'application/json; charset=utf-8', 'cache-control': 'no-store', ...headers };
  return { status, headers: all, body: Buffer.from(json) };
}

/** Writes on Node's own response, with no framework in between. */
export function writeAnswer(res: ServerResponse, { status, headers, body }: Answer): void {
  if (res.headersSent) return;
  const bodiless = status === 204 || status === 304;
  res.writeHead(status, bodiless ? headers : Object.assign({}, headers, { 'content-length': body.length }));
  res.end(body);
}

/** Whole seconds, never 0 and never early. */
export function secondsOf(ms: number): number {
  return Math.max(1, Math.ceil(ms / 1000));
}
