import { ApolloDriver } from '@nestjs/apollo';
import { UseGuards } from '@nestjs/common';
import {
  Args,
  Field,
  GqlExecutionContext,
  GraphQLModule,
  ObjectType,
  Query,
  ResolveField,
  Resolver,
} from '@nestjs/graphql';
import { MercuriusDriver } from '@nestjs/mercurius';
import { GraphQLClient } from 'graphql-request';
import { CacheFallback, RateLimit } from 'nestjs-spillway';
import { latch, startApp } from '../support/app.js';

const auth = {
  canActivate(context: any) {
    const { req } = GqlExecutionContext.create(context).getContext();
    req.user = { id: req.headers['x-user'] };
    return true;
  },
};

let entered = latch();
let finish = latch();

@ObjectType()
class Item {
  @Field() name: string;
}

@Resolver(() => Item)
class Items {
  @Query(() => String) @RateLimit({ ip: '3/min' }) hello() {
    return 'hi';
  }
  @Query(() => String) @UseGuards(auth) @RateLimit({ user: '1/min' }) me() {
    return 'me';
  }
  @Query(() => Number)
  @RateLimit({ ip: '10/min' }, { cost: (_req, context) => context.getArgByIndex(1).count })
  many(@Args('count') count: number) {
    return count;
  }
  @Query(() => String) @RateLimit({ total: { rate: 1, algorithm: 'concurrency' } }) slow() {
    return this.heavy();
  }
  @Query(() => String) async heavy() {
    entered.open();
    await finish.opened;
    return 'done';
  }
  @Query(() => [Item]) items() {
    return [{ name: 'a' }, { name: 'b' }, { name: 'c' }];
  }
}

@Resolver(() => Item)
class Prices {
  @ResolveField(() => Number, { nullable: true }) @RateLimit({ ip: '2/min' }) price() {
    return 1;
  }
}

describe.each([
  [
    'Apollo',
    'express',
    { driver: ApolloDriver, allowBatchedHttpRequests: true, includeStacktraceInErrorResponses: false },
  ],
  ['Mercurius', 'fastify', { driver: MercuriusDriver, allowBatchedQueries: true }],
] as const)('GraphQL on %s', (_name, adapter, driver) => {
  async function start({
    providers = [Items, Prices] as any[],
    spillway = {},
    fieldResolverEnhancers = ['guards', 'interceptors'],
  } = {}) {
    const imports = [
      GraphQLModule.forRoot({ ...driver, autoSchemaFile: true, fieldResolverEnhancers } as any),
    ];
    const app = await startApp(adapter, { imports, providers, spillway });
    const client = new GraphQLClient(`${app.url}/graphql`, { errorPolicy: 'all' });
    const ask = (query: string, headers = {}): Promise<any> =>
      client.rawRequest(query, {}, headers).catch((error) => error.response);
    return { app, ask };
  }

  it('counts each alias, and refuses with a GraphQL error', async () => {
    const { ask, app } = await start();
    expect((await ask('{ a: hello b: hello }')).data).toEqual({ a: 'hi', b: 'hi' });
    const { errors } = await ask('{ a: hello b: hello }');
    expect(errors).toHaveLength(1);
    expect(errors[0]).toMatchObject({
      path: ['b'],
      extensions: { code: 'TOO_MANY_REQUESTS', status: 429, retry_after: 60, 'violated-policies': ['ip'] },
    });
    expect((await ask('{ hello }', { 'x-forwarded-for': '203.0.113.9' })).data).toEqual({ hello: 'hi' });
    expect(app.logs.join()).not.toContain('over a limit');
  });

  it('counts each operation of a batch', async () => {
    const { app } = await start();
    const { json } = await app.call('/graphql', {
      body: Array.from({ length: 5 }, () => ({ query: '{ hello }' })),
    });
    expect(json.filter((result: any) => result.errors)).toHaveLength(2);
  });

  it('counts per user after the guards, and by a cost from the arguments', async () => {
    const { ask } = await start();
    const refused = async (query: string, user = '') =>
      (await ask(query, { 'x-user': user })).errors !== undefined;
    expect([
      await refused('{ me }', 'a'),
      await refused('{ me }', 'b'),
      await refused('{ me }', 'a'),
    ]).toEqual([false, false, true]);
    expect([await refused('{ many(count: 8) }'), await refused('{ many(count: 3) }')]).toEqual([false, true]);
  });

  it.each([
    ['slow', 'the code'],
    ['heavy', 'an operator'],
  ])('holds a concurrency slot for as long as %s runs, whose limit is from %s', async (field) => {
    [entered, finish] = [latch(), latch()];
    const token = 'an-admin-token-for-tests';
    const { ask, app } = await start({ spillway: { admin: { token } } });
    await app.call('/spillway/api/overrides', {
      headers: { authorization: `Bearer ${token}` },
      body: { route: 'QUERY heavy', limits: { total: { rate: 1, algorithm: 'concurrency' } } },
    });
    const query = () => ask(`{ answer: ${field} }`);
    const first = query();
    await entered.opened;
    expect((await query()).errors[0].extensions.code).toBe('TOO_MANY_REQUESTS');
    finish.open();
    expect([(await first).data, (await query()).data]).toEqual([{ answer: 'done' }, { answer: 'done' }]);
  });

  it.each([{ useValue: new Items() }, { useFactory: () => new Items() }])(
    'limits a resolver from %p',
    async (how) => {
      const { ask } = await start({ providers: [{ provide: Items, ...how }, Prices] });
      expect((await ask('{ a: hello b: hello c: hello d: hello }')).errors).toHaveLength(1);
    },
  );

  it('charges module-level limits for root fields, and a field only its own', async () => {
    const { ask } = await start({ spillway: { limits: { ip: '2/min' } } });
    expect((await ask('{ items { price } }')).data.items).toEqual([
      { price: 1 },
      { price: 1 },
      { price: null },
    ]);
    expect((await ask('{ items { name } }')).errors).toBeUndefined();
    expect((await ask('{ items { name } }')).errors).toHaveLength(1);
  });

  it('stops boot where a decorator could not work', async () => {
    await expect(start({ fieldResolverEnhancers: [] })).rejects.toThrow(
      /FIELD Prices.price.*fieldResolverEnhancers/,
    );
    class Cached {
      cached() {}
    }
    const descriptor = Object.getOwnPropertyDescriptor(Cached.prototype, 'cached')!;
    Reflect.defineMetadata('graphql:resolver_type', 'Query', descriptor.value);
    CacheFallback({ scope: 'public' })(Cached.prototype, 'cached', descriptor);
    await expect(start({ providers: [Items, Prices, Cached] })).rejects.toThrow(
      /QUERY cached.*@CacheFallback: works only on HTTP/,
    );
  });
});
