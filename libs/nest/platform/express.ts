import { ServerResponse, type OutgoingHttpHeaders } from 'node:http';
import type { Answer } from '../answers/answer.js';
import { bytesOf, type Hook, type Inspector, type Platform, type Responder } from './platform.js';

type End = (this: ServerResponse, ...args: unknown[]) => ServerResponse;

const WRITING_METHODS = [
  'setHeader',
  'appendHeader',
  'removeHeader',
  'getHeader',
  'getHeaders',
  'hasHeader',
  'writeHead',
  'write',
] as const;

class ExpressResponder implements Responder {
  /** The `end` that was there before any inspector: compression's, if the app has it. */
  private plainEnd: End | undefined;
  private preempted = false;

  constructor(readonly raw: ServerResponse) {}

  headers(): OutgoingHttpHeaders {
    return this.raw.getHeaders();
  }

  setHeader(name: string, value: string): void {
    if (!this.raw.headersSent) this.raw.setHeader(name, value);
  }

  removeHeader(name: string): void {
    if (!this.raw.headersSent) this.raw.removeHeader(name);
  }

  send(answer: Answer): void {
    if (this.raw.headersSent) return;
    this.dress(answer);
    (this.plainEnd ?? (this.raw.end as End)).call(this.raw, answer.body);
  }

  preempt(answer: Answer): void {
    const { raw } = this;
    const decoy = new ServerResponse(raw.req);
    for (const [name, value] of Object.entries(raw.getHeaders())) decoy.setHeader(name, value!);
    const { statusCode } = raw;
    this.send(answer);
    this.preempted = true;
    raw.statusCode = statusCode;
    // Compression has ended by now, and holds its own references to what it still calls.
    for (const method of WRITING_METHODS) Object.assign(raw, { [method]: decoy[method].bind(decoy) });
    Object.defineProperty(raw, 'headersSent', { get: () => decoy.headersSent });
  }

  inspect(inspector: Inspector): void {
    const { raw } = this;
    const next = raw.end.bind(raw) as End;
    const last = this.plainEnd === undefined;
    this.plainEnd ??= next;
    let inspected = false;
    const pass = (args: unknown[]) => (this.preempted && last ? raw : next.apply(raw, args));
    const end: End = (...args) => {
      if (inspected) return pass(args);
      inspected = true;
      const [chunk, encoding] = args.filter((argument) => typeof argument !== 'function');
      const body = raw.headersSent ? undefined : bytesOf(chunk, encoding as BufferEncoding | undefined);
      const conclude = (answer: Answer | undefined) => {
        if (answer === undefined || raw.headersSent) return pass(args);
        this.dress(answer);
        return pass([answer.body]);
      };
      const verdict = inspector({ status: raw.statusCode, body });
      if (!(verdict instanceof Promise)) return conclude(verdict);
      void verdict.then(conclude);
      return raw;
    };
    raw.end = end as ServerResponse['end'];
  }

  private dress({ status, headers, body }: Answer): void {
    const { raw } = this;
    raw.statusCode = status;
    for (const name in headers) raw.setHeader(name, headers[name]!);
    if (status === 204 || status === 304) raw.removeHeader('content-length');
    else raw.setHeader('content-length', body.length);
  }
}

export function expressPlatform(app: { use(hook: Hook): unknown }): Platform {
  return {
    use: (hook) => void app.use(hook),
    responder: (res) => new ExpressResponder(res as ServerResponse),
    ready: () => Promise.resolve(),
  };
}
