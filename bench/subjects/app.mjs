// An actor that serves a Nest app, built from a description so that every side has the same handlers.
import 'reflect-metadata';
import { Body, Controller, Get, Module, Post } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { addMethod } from './decorate.mjs';
import * as injectables from './injectables.mjs';
import { PROTECTIONS } from './protections.mjs';
import { TRANSPORTS } from './transports.mjs';
import { compute, handlerFor, ledger } from './work.mjs';

export { troubles } from './troubles.mjs';

const BODY_LIMIT_BYTES = 2 ** 21;

let app;

const CREATORS = {
  async fastify(root, options) {
    const { FastifyAdapter } = await import('@nestjs/platform-fastify');
    const adapter = new FastifyAdapter({ trustProxy: 'loopback', bodyLimit: BODY_LIMIT_BYTES });
    return NestFactory.create(root, adapter, options);
  },
  async express(root, options) {
    const created = await NestFactory.create(root, options);
    created.set('trust proxy', 'loopback');
    created.useBodyParser('json', { limit: BODY_LIMIT_BYTES });
    return created;
  },
};

function controllerOf(routes, decoratorsOf, handler) {
  class Routes {}
  for (const route of routes) {
    const run = handler ?? handlerFor(route.work);
    const verb = route.post ? Post : Get;
    addMethod(Routes, route.path, (body) => run(body), [verb(route.path), ...decoratorsOf(route)]);
    if (route.post) Body()(Routes.prototype, route.path, 0);
  }
  addMethod(Routes, 'lite', () => ({ lite: true }));
  Controller()(Routes);
  return Routes;
}

/**
 * `protection` names one of protections.mjs, which reads the rest of the spec. A route is `{ path, post, work }` and
 * what Spillway's decorators take. With a `transport`, the routes are its handlers.
 */
export async function start({ adapter = 'fastify', protection = 'none', transport, routes, ...spec }) {
  const guard = await PROTECTIONS[protection](spec);
  const decoratorsOf = guard.decorators ?? (() => []);
  const parts = [guard, transport ? await TRANSPORTS[transport](routes, decoratorsOf) : {}];
  class Root {}
  Module({
    imports: parts.flatMap(({ imports = [] }) => imports),
    providers: parts.flatMap(({ providers = [] }) => providers),
    controllers: transport ? [] : [controllerOf(routes, decoratorsOf, guard.handler)],
  })(Root);

  app = await CREATORS[adapter](Root, { logger: ['error'], abortOnError: false });
  for (const { prepare } of parts) await prepare?.(app);
  const server = app.getHttpServer();
  // Connections wait, open, while the other sides take their turns.
  server.keepAliveTimeout = 0;
  await app.listen(0, '127.0.0.1');
  return { port: server.address().port, bootMs: performance.now() };
}

export const runs = () => ledger.runs;
export const runTimes = () => ledger.times;
export const pauseAfter = (afterMs, ms) => void setTimeout(() => compute(ms), afterMs);

/** Calls a function of injectables.mjs on this app. */
export const inside = (name, options) => Reflect.get(injectables, name)(app, options);
