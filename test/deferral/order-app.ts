import { Post, UseGuards } from '@nestjs/common';
import { Redis } from 'ioredis';
import { Defer, RateLimit, type DeferOptions, type Limits } from 'nestjs-spillway';
import { idOf } from '../../libs/core/deferral/status.js';
import { startApp, type Adapter, type AppSpec, type Call, type Reply } from '../support/app.js';
import { as, AuthGuard } from '../support/auth.js';
import { route } from '../support/route.js';
import { until } from '../support/until.js';

export interface OrderSpec extends AppSpec {
  /** Default: one an hour, so that the second order waits until a test deploys a higher limit. */
  limits?: Limits;
  cost?: (req: any) => number;
  defer?: DeferOptions;
  guard?: object;
  path?: string;
}

export type OrderApp = Awaited<ReturnType<typeof startOrders>>;

/** Under it, what was queued under the default limit runs at once. */
export const ROOMY = { total: '1000/s' };
/** AOF without its wait for the disk, which these tests do not need. */
export const WITH_AOF = { args: ['--appendonly', 'yes'] };

export const keyed = (key: string, user = 'alice') => as(user, { 'idempotency-key': key });

/** An app with the route `POST /orders`. `ran` lists the orders that reached its handler. */
export async function startOrders(adapter: Adapter, spec: OrderSpec) {
  const { limits = { total: '1/h' }, cost, defer, guard = AuthGuard, path = 'orders', ...rest } = spec;
  const ran: unknown[] = [];
  const handler = { answer: (req: any, _res: any): unknown => ({ placed: req.body?.name }) };
  const orders = route(
    [Post(path), UseGuards(guard as any), RateLimit(limits, { cost }), Defer({ maxWait: '1d', ...defer })],
    (req, res) => {
      ran.push(req.body?.name);
      return handler.answer(req, res);
    },
  );
  const app = await startApp(adapter, { controllers: [orders], ...rest });
  const status = async ({ headers }: Reply) => (await app.call(headers.location!)).json;
  return {
    ...app,
    ran,
    handler,
    status,
    order: (name: string, call: Call = as('alice')) => app.call(`/${path}`, { body: { name }, ...call }),
    depth: async () => (await app.runtime.deferral!.stats()).depth,
    /** The final state of an order that got a 202. */
    ended: (accepted: Reply, timeoutMs?: number): Promise<any> =>
      until(
        async () => {
          const now = await status(accepted);
          return ['done', 'expired', 'cancelled', 'interrupted'].includes(now.state) && now;
        },
        { timeoutMs },
      ),
  };
}

/** Starts an app whose limit is spent, so that every further order is deferred. */
export async function startSpent(adapter: Adapter, spec: OrderSpec) {
  const app = await startOrders(adapter, spec);
  expect((await app.order('first')).status).toBe(201);
  app.ran.length = 0;
  return app;
}

/** Replaces `old` with an instance that has room for its backlog. */
export async function deploy(old: OrderApp, adapter: Adapter, spec: OrderSpec) {
  await old.close();
  // Spares each test the second that may pass before a lane gets its next look.
  const { redis, defer } = spec.spillway!;
  const client = new Redis((defer?.redis ?? redis) as string);
  const due = `${queueKeys(spec.spillway!)}:due`;
  for (const lane of await client.zrange(due, 0, -1)) await client.zadd(due, 0, lane);
  client.disconnect();
  return startOrders(adapter, { limits: ROOMY, ...spec });
}

/** The id under which an order that got a 202 is stored. */
export const idIn = ({ headers }: Reply) => idOf(headers.location!.split('/').at(-1)!);

/** The start of the names of the queue's keys. */
export const queueKeys = ({ namespace }: { namespace?: string }) =>
  `spillway:${namespace}:{${namespace}:queue1}`;
