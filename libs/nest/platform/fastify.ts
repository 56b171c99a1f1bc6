import { ServerResponse, type OutgoingHttpHeaders } from 'node:http';
import { writeAnswer, type Answer } from '../answers/answer.js';
import {
  bytesOf,
  type FrameworkRequest,
  type Hook,
  type Inspector,
  type Platform,
  type Responder,
} from './platform.js';

const INSPECTORS = Symbol('spillway.inspectors');

interface Reply {
  raw: ServerResponse;
  statusCode: number;
  sent: boolean;
  header(name: string, value: string): unknown;
  headers(headers: Answer['headers']): Reply;
  getHeaders(): OutgoingHttpHeaders;
  removeHeader(name: string): unknown;
  code(status: number): Reply;
  send(body?: Buffer): unknown;
  [INSPECTORS]?: Inspector[] | undefined;
}

type Done = (error: null, payload: unknown) => void;

export interface FastifyApp {
  addHook(name: 'onRequest', hook: Hook): unknown;
  addHook(
    name: 'onSend',
    hook: (req: FrameworkRequest, reply: Reply, payload: unknown, done: Done) => void,
  ): unknown;
  ready(): PromiseLike<unknown>;
}

class FastifyResponder implements Responder {
  readonly raw: ServerResponse;

  constructor(private readonly reply: Reply) {
    this.raw = reply.raw;
  }

  headers(): OutgoingHttpHeaders {
    return this.reply.getHeaders();
  }

  setHeader(name: string, value: string): void {
    this.reply.header(name, value);
  }

  removeHeader(name: string): void {
    if (!this.reply.raw.headersSent) this.reply.removeHeader(name);
  }

  send({ status, headers, body }: Answer): void {
    const { reply } = this;
    if (reply.sent) return;
    reply[INSPECTORS] = undefined;
    reply
      .code(status)
      .headers(headers)
      .send(body.length > 0 ? body : undefined);
  }

  preempt(answer: Answer): void {
    const { raw, reply } = this;
    const headers = { ...reply.getHeaders(), ...answer.headers } as Answer['headers'];
    const decoy = new ServerResponse(raw.req);
    decoy.statusCode = raw.statusCode;
    for (const [name, value] of Object.entries(raw.getHeaders())) decoy.setHeader(name, value!);
    reply.raw = decoy;
    writeAnswer(raw, { ...answer, headers });
  }

  inspect(inspector: Inspector): void {
    (this.reply[INSPECTORS] ??= []).push(inspector);
  }
}

function runInspectors(reply: Reply, payload: unknown, done: Done): void {
  const inspector = reply[INSPECTORS]?.pop();
  if (inspector === undefined) return done(null, payload);
  const conclude = (answer: Answer | undefined) => {
    if (answer === undefined) return runInspectors(reply, payload, done);
    reply.code(answer.status).headers(answer.headers).removeHeader('content-length');
    runInspectors(reply, answer.body.length > 0 ? answer.body : null, done);
  };
  const verdict = inspector({ status: reply.statusCode, body: bytesOf(payload) });
  if (verdict instanceof Promise) void verdict.then(conclude);
  else conclude(verdict);
}

/** Call it before the app adds hooks of its own, so that answers are inspected before any of those change them. */
export function fastifyPlatform(app: FastifyApp): Platform {
  app.addHook('onSend', (_req, reply, payload, done) => runInspectors(reply, payload, done));
  return {
    use: (hook) => void app.addHook('onRequest', hook),
    responder: (res) => new FastifyResponder(res as Reply),
    ready: async () => app.ready(),
  };
}
