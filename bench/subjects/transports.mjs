// Handlers that are not HTTP routes. Each gives the parts that it adds to the app, as in protections.mjs.
import { addMethod } from './decorate.mjs';
import { handlerFor } from './work.mjs';

export const TRANSPORTS = {
  /** On Mercurius, so it needs Fastify. */
  async graphql(handlers, decoratorsOf) {
    const { GraphQLModule, Query, Resolver } = await import('@nestjs/graphql');
    const { MercuriusDriver } = await import('@nestjs/mercurius');
    class Queries {}
    for (const handler of handlers) {
      const run = handlerFor(handler.work);
      addMethod(Queries, handler.path, () => run().text, [Query(() => String), ...decoratorsOf(handler)]);
    }
    Resolver()(Queries);
    return {
      imports: [GraphQLModule.forRoot({ driver: MercuriusDriver, autoSchemaFile: true })],
      providers: [Queries],
    };
  },

  async ws(handlers, decoratorsOf) {
    const { SubscribeMessage, WebSocketGateway } = await import('@nestjs/websockets');
    const { WsAdapter } = await import('@nestjs/platform-ws');
    class Gateway {}
    for (const handler of handlers) {
      const run = handlerFor(handler.work);
      const answer = () => ({ event: 'answer', data: run() });
      addMethod(Gateway, handler.path, answer, [SubscribeMessage(handler.path), ...decoratorsOf(handler)]);
    }
    WebSocketGateway()(Gateway);
    return { providers: [Gateway], prepare: (app) => app.useWebSocketAdapter(new WsAdapter(app)) };
  },
};
