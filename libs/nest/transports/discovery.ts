import type { Type } from '@nestjs/common';
import type { ModulesContainer } from '@nestjs/core';
import { ConfigError } from '../../core/config/config-error.js';
import { marksOf } from '../decorators/marks.js';
import { methodsOf, type Callback, type FoundHandler } from '../routes/discovery.js';

// The metadata keys of @nestjs/graphql and @nestjs/websockets, which an app need not have installed.
const RESOLVER_TYPE = 'graphql:resolver_type';
const RESOLVER_NAME = 'graphql:resolver_name';
const FIELD_RESOLVER = 'graphql:resolve_property';
const GRAPHQL_OPTIONS = 'GqlModuleOptions';
const GATEWAY = 'websockets:is_gateway';
const MESSAGE = 'message';

const ROOT_TYPES = ['Query', 'Mutation', 'Subscription'];

const text = (key: string, target: object) => Reflect.getMetadata(key, target) as string | undefined;

function identify(controller: Type, methodName: string, callback: Callback) {
  const message = text(MESSAGE, callback);
  if (message !== undefined && Reflect.getMetadata(GATEWAY, controller)) {
    return { transport: 'ws', verb: 'WS', name: message } as const;
  }
  const name = text(RESOLVER_NAME, callback) ?? methodName;
  const type = text(RESOLVER_TYPE, callback) ?? '';
  if (ROOT_TYPES.includes(type)) return { transport: 'graphql', verb: type.toUpperCase(), name } as const;
  // A field runs once for every object in an answer, so only a limit of its own applies to it.
  if (Reflect.getMetadata(FIELD_RESOLVER, callback) && Object.keys(marksOf(callback)).length > 0) {
    return { transport: 'graphql', verb: 'FIELD', name: `${controller.name}.${name}` } as const;
  }
  return undefined;
}

/**
 * Slots need an interceptor, and behind any interceptor Nest drops the message of a client that has left
 * meanwhile. So a gateway's handler gets one only if its own code asks for slots.
 */
function asksForSlots(controller: Type, callback: Callback): boolean {
  return [controller, callback]
    .flatMap((target) => marksOf(target).rateLimits ?? [])
    .flatMap(({ limits }) => Object.values(limits ?? {}).flat())
    .some((rule) => typeof rule === 'object' && rule?.algorithm === 'concurrency');
}

/**
 * The app's GraphQL resolvers and WebSocket message handlers: `QUERY products`, `WS chat`. A resolver from
 * `useFactory` is found only once it has been made.
 */
export function findMessageHandlers(modules: ModulesContainer): FoundHandler[] {
  const classes = [...modules.values()].flatMap(({ providers }) =>
    [...providers.values()].map(({ isNotMetatype, metatype, instance }) =>
      isNotMetatype ? (Object.getPrototypeOf(instance ?? {}) as object | null)?.constructor : metatype,
    ),
  );
  const handlers = new Map<string, FoundHandler>();
  for (const controller of new Set(classes as (Type | null)[])) {
    if (!controller?.prototype) continue;
    for (const [methodName, callback] of methodsOf(controller)) {
      const found = identify(controller, methodName, callback);
      if (found === undefined) continue;
      const { transport, verb, name } = found;
      const id = handlers.has(`${verb} ${name}`) ? `${verb} ${name} ${controller.name}` : `${verb} ${name}`;
      handlers.set(id, {
        id,
        transport,
        controller,
        methodName,
        callback,
        verb,
        paths: [],
        streams: undefined,
        takesSlots: transport !== 'ws' || asksForSlots(controller, callback),
      });
    }
  }
  return [...handlers.values()];
}

/** Nest runs no guard on a field resolver unless it is told to, so a limit there would do nothing. */
export function checkFieldResolvers(handlers: readonly FoundHandler[], modules: ModulesContainer): void {
  const field = handlers.find(({ verb }) => verb === 'FIELD');
  if (field === undefined) return;
  const enabled = [...modules.values()].some(({ providers }) => {
    const options = providers.get(GRAPHQL_OPTIONS)?.instance as
      { fieldResolverEnhancers?: string[] } | undefined;
    return ['guards', 'interceptors'].every((enhancer) =>
      options?.fieldResolverEnhancers?.includes(enhancer),
    );
  });
  if (enabled) return;
  const problem = "needs fieldResolverEnhancers: ['guards', 'interceptors'] in the options of GraphQLModule";
  throw new ConfigError(['@RateLimit'], problem, field.id);
}
