import { Controller, Get, HttpCode, Module, Post } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { ExpressAdapter } from '@nestjs/platform-express';
import { FastifyAdapter } from '@nestjs/platform-fastify';
import { CacheFallback, Defer, Degrade, RateLimit, SpillwayEvents, SpillwayModule } from 'nestjs-spillway';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { until } from '../support/until.js';

export const TOKEN = 'an-admin-token-for-tests';
export const ADAPTERS = ['express', 'fastify'] as const;
export const PRESETS = 'presets:\n  under-attack: { limits: { ip: 3/min }, degrade: [recommendations] }\n';

@Controller()
class Shop {
  @Get('ping')
  ping() {
    return 'pong';
  }

  @Post('login')
  @HttpCode(200)
  @RateLimit({
    total: '1000/min',
    ip: '5/min',
    account: { rate: '10/min', key: (req) => req.body?.username },
  })
  login() {
    return 'welcome';
  }

  @Get('me')
  @RateLimit({ user: '2/min' })
  me() {
    return 'me';
  }

  @Get('products/:id')
  @RateLimit({ ip: '2/min' })
  @CacheFallback({ scope: 'public', stale: '1h' })
  product() {
    return { name: 'kettle' };
  }

  @Get('recommendations')
  @Degrade('recommendations', { handler: 'bestsellers' })
  recommendations() {
    return 'personal';
  }

  bestsellers() {
    return 'bestsellers';
  }
}

@Controller()
class Orders {
  @Post('orders')
  @RateLimit({ total: '2/s' })
  @Defer({ maxWait: '1min' })
  order() {
    return 'ordered';
  }
}

const closers: (() => unknown)[] = [];

/** Closes what a test started, newest first. */
export async function closeAll() {
  for (const close of closers.splice(0).reverse()) await close();
}

export function policyFile(text: string): string {
  const folder = mkdtempSync(join(tmpdir(), 'spillway-policy-'));
  closers.push(() => rmSync(folder, { recursive: true }));
  writeFileSync(join(folder, 'spillway.yaml'), text);
  return join(folder, 'spillway.yaml');
}

/** What the docs promise of every change. */
export const within2s = (condition: () => unknown) => until(condition, { timeoutMs: 2000, intervalMs: 25 });

export type Instance = Awaited<ReturnType<typeof startInstance>>;

/** A small shop behind a trusted proxy, so that `from` sets a request's address. */
export async function startInstance(
  adapter: string,
  { queue = false, controllers = [], ...options }: any = {},
) {
  @Module({
    imports: [
      SpillwayModule.forRoot({
        admin: { token: TOKEN },
        user: (req) => req.headers['x-user'],
        ...(queue && { defer: { secret: 'a-defer-secret-for-tests', acceptVolatileRedis: true } }),
        // A busy test machine must not look like overload or an outage.
        limiter: { deadline: '2s' },
        features: { recommendations: { degradeAbove: { errors: 0.99 } } },
        ...options,
      }),
    ],
    controllers: [Shop, ...(queue ? [Orders] : []), ...controllers],
  })
  class App {}
  const server = adapter === 'express' ? new ExpressAdapter() : new FastifyAdapter({ trustProxy: true });
  if (server instanceof ExpressAdapter) server.set('trust proxy', true);
  const app = await NestFactory.create(App, server, {
    logger: false,
    abortOnError: false,
    forceCloseConnections: true,
  });
  let closed: Promise<void> | undefined;
  const close = () => (closed ??= app.close());
  closers.push(close);
  const notices: string[] = [];
  app.get(SpillwayEvents).on('notice', ({ message }) => notices.push(message));
  await app.listen(0, '127.0.0.1');
  const url = await app.getUrl();

  async function send(line: string, { from = '192.0.2.1', body, headers }: any = {}) {
    const [method, path] = line.split(' ');
    const answer = await fetch(url + path, {
      method,
      headers: {
        'x-forwarded-for': from,
        ...(body !== undefined && { 'content-type': 'application/json' }),
        ...headers,
      },
      body: typeof body === 'object' ? JSON.stringify(body) : body,
    });
    const text = await answer.text();
    const isJson = text && answer.headers.get('content-type')?.includes('json');
    return { status: answer.status, headers: answer.headers, body: isJson ? JSON.parse(text) : text };
  }
  const authorized = { authorization: `Bearer ${TOKEN}`, 'spillway-operator': 'on-call' };
  const admin = (line: string, body?: unknown) =>
    send(line.replace(' ', ' /spillway/api'), { body, headers: authorized });
  return {
    app,
    url,
    notices,
    close,
    send,
    admin,
    state: async () => (await admin('GET /state')).body,
    metrics: async (): Promise<string> => (await send('GET /metrics', { headers: authorized })).body,
    /** The statuses of `count` requests, one after another. */
    async statuses(count: number, line: string, request?: object) {
      const statuses: number[] = [];
      while (statuses.length < count) statuses.push((await send(line, request)).status);
      return statuses;
    },
    /** The rates that this instance enforces on a route, or across all routes. */
    async rates(route: string | undefined, dimension: string) {
      const { body } = await admin('GET /policy');
      const { limits } = route ? body.routes.find(({ id }) => id === route) : body;
      return limits
        .find((limit) => limit.dimension === dimension)
        ?.rules.map(({ rate }) => rate)
        .join();
    },
  };
}
