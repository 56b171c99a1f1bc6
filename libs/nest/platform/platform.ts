import type { IncomingMessage, OutgoingHttpHeaders, ServerResponse } from 'node:http';
import type { Maybe } from '../../core/limiter/check.js';
import type { Answer } from '../answers/answer.js';
import type { CallerRequest } from '../callers/callers.js';

/** The framework's own request. */
export interface FrameworkRequest extends CallerRequest {
  headers: IncomingMessage['headers'];
  raw?: IncomingMessage;
  params?: Record<string, unknown>;
}

/** What the app is about to send, before compression. A stream has no `body`, and can no longer be replaced. */
export interface Outgoing {
  status: number;
  body: Buffer | undefined;
}

/** May return an answer to send in place of the app's. */
export type Inspector = (outgoing: Outgoing) => Maybe<Answer | undefined>;

/** The framework's response, as far as we use it. */
export interface Responder {
  readonly raw: ServerResponse;
  headers(): OutgoingHttpHeaders;
  setHeader(name: string, value: string): void;
  removeHeader(name: string): void;
  /** Sends past the app's interceptors and filters, but through its compression. */
  send(answer: Answer): void;
  /** Sends now, and lets what the app answers later go to the inspectors and then nowhere. */
  preempt(answer: Answer): void;
  /** The last inspector to be added is the first to look. */
  inspect(inspector: Inspector): void;
}

export type Hook = (req: FrameworkRequest, res: object, next: () => void) => void;

/** What differs between Express and Fastify. */
export interface Platform {
  /** Runs `hook` on every request, after the hooks and middleware that the app has added so far. */
  use(hook: Hook): void;
  responder(res: object): Responder;
  /** Resolves when requests can be routed without the server listening. */
  ready(): Promise<unknown>;
}

export function bytesOf(payload: unknown, encoding?: BufferEncoding): Buffer | undefined {
  if (typeof payload === 'string') return Buffer.from(payload, encoding);
  if (ArrayBuffer.isView(payload)) return Buffer.from(payload.buffer, payload.byteOffset, payload.byteLength);
  return payload === undefined || payload === null ? Buffer.alloc(0) : undefined;
}
