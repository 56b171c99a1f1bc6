import { Agent, request, type IncomingHttpHeaders } from 'node:http';
import { Module, type ModuleMetadata, type NestApplicationOptions } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { ExpressAdapter } from '@nestjs/platform-express';
import { FastifyAdapter } from '@nestjs/platform-fastify';
import { SpillwayModule, type SpillwayOptions } from 'nestjs-spillway';
import { SpillwayRuntime } from '../../libs/nest/runtime.js';

export const ADAPTERS = ['express', 'fastify'] as const;
export type Adapter = (typeof ADAPTERS)[number];

export const SECRET = 'a secret for the tests, and no other use';

export interface AppSpec extends ModuleMetadata {
  spillway?: SpillwayOptions;
  /** Trust a proxy on loopback, so that `from` sets the caller's address. Default: true. */
  trustProxy?: boolean;
  nest?: NestApplicationOptions;
  fastify?: object;
  /** What `main.ts` would do before listening. */
  setUp?: (app: any) => unknown;
}

export interface Call {
  method?: string;
  headers?: Record<string, string>;
  /** Sent as JSON, unless it is a string or bytes. */
  body?: unknown;
  /** The caller's address. */
  from?: string;
  signal?: AbortSignal;
}

export interface Reply {
  status: number;
  headers: IncomingHttpHeaders;
  bytes: Buffer;
  text: string;
  readonly json: any;
  /** Which answer it is: `live`, `cached`, `stale`, `lite`, `deferred` or `refused`. */
  rung: string;
}

let namespaces = 0;
const running = new Set<{ close(): Promise<void> }>();

afterEach(async () => {
  await Promise.all([...running].map((app) => app.close()));
});

/**
 * Options for apps that share a Redis with each other and with no other test. The deadlines are long, so
 * that a busy machine is not taken for an outage.
 */
export function onRedis(redis: SpillwayOptions['redis'], more: SpillwayOptions = {}): SpillwayOptions {
  return {
    redis,
    namespace: `test${++namespaces}`,
    ...more,
    limiter: { deadline: '5s', ...more.limiter },
    cache: { deadline: '5s', ...more.cache },
    defer: { deadline: '5s', secret: SECRET, ...more.defer },
  };
}

export function send(
  url: string,
  { method, headers, body, from, signal }: Call = {},
  agent?: Agent,
): Promise<Reply> {
  const raw = body === undefined || typeof body === 'string' || Buffer.isBuffer(body);
  const all = {
    host: 'app.test',
    ...(!raw && { 'content-type': 'application/json' }),
    ...(from && { 'x-forwarded-for': from }),
    ...headers,
  };
  const options = { method: method ?? (body === undefined ? 'GET' : 'POST'), headers: all, agent, signal };
  return new Promise((resolve, reject) => {
    const outgoing = request(url, options, (response) => {
      response.toArray().then((chunks) => {
        const bytes = Buffer.concat(chunks);
        const degraded = response.headers['spillway-degraded'] as string | undefined;
        resolve({
          status: response.statusCode!,
          headers: response.headers,
          bytes,
          text: bytes.toString(),
          get json() {
            return JSON.parse(bytes.toString());
          },
          rung: degraded ?? (response.headers['spillway-refused'] ? 'refused' : 'live'),
        });
      }, reject);
    });
    outgoing.on('error', reject).end(raw ? body : JSON.stringify(body));
  });
}

/** Starts a real app on loopback. It is closed when the test ends. */
export async function startApp(adapter: Adapter, spec: AppSpec) {
  const { spillway, trustProxy = true, nest, fastify, setUp, imports = [], ...metadata } = spec;
  @Module({ ...metadata, imports: [SpillwayModule.forRoot(spillway), ...imports] })
  class AppModule {}

  const logs: string[] = [];
  const write = (message: unknown) => void logs.push(String(message));
  const platform =
    adapter === 'express'
      ? new ExpressAdapter()
      : new FastifyAdapter({ ...(trustProxy && { trustProxy: 'loopback' }), ...fastify });
  const logger = { log: write, warn: write, error: write };
  const app: any = await NestFactory.create(AppModule, platform, {
    logger,
    abortOnError: false,
    forceCloseConnections: true,
    ...nest,
  });
  if (adapter === 'express' && trustProxy) app.set('trust proxy', 'loopback');
  await setUp?.(app);
  await app.listen(0, '127.0.0.1');

  const url = `http://127.0.0.1:${app.getHttpServer().address().port}`;
  // Only an agent with a timeout heeds the server's, and drops an idle connection before the server does.
  const agent = new Agent({ keepAlive: true, maxSockets: 128, timeout: 60_000 });
  const call = (path: string, options?: Call) => send(url + path, options, agent);
  const started = {
    nest: app,
    url,
    /** Every line logged since this app was created. */
    logs,
    runtime: app.get(SpillwayRuntime) as SpillwayRuntime,
    call,
    /** The statuses of `count` calls, made one after another. */
    async statuses(count: number, path: string, options?: Call | ((index: number) => Call)) {
      const statuses: number[] = [];
      for (let index = 0; index < count; index++) {
        statuses.push((await call(path, typeof options === 'function' ? options(index) : options)).status);
      }
      return statuses;
    },
    async close() {
      if (!running.delete(started)) return;
      agent.destroy();
      await app.close();
    },
  };
  running.add(started);
  return started;
}

/** A promise that a test settles by hand, to hold a handler where it wants it. */
export function latch<T = void>() {
  let open!: (value: T) => void;
  const opened = new Promise<T>((resolve) => (open = resolve));
  return { open, opened };
}

export const times = <T>(count: number, value: T): T[] => Array.from({ length: count }, () => value);
