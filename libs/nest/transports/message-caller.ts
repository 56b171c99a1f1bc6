import type { IncomingMessage, Server } from 'node:http';
import type { Socket } from 'node:net';
import type { ExecutionContext } from '@nestjs/common';
import type { CallerRequest } from '../callers/callers.js';

type Handshake = Pick<IncomingMessage, 'headers' | 'socket'> & { user?: unknown };

interface SocketClient {
  user?: unknown;
  data?: { user?: unknown };
  /** socket.io. */
  request?: Handshake;
  handshake?: { user?: unknown };
  /** ws, which keeps no request. */
  _socket?: Socket;
}

interface GraphqlContext {
  req?: (CallerRequest & { extra?: { request?: Handshake } }) | undefined;
  request?: CallerRequest;
  reply?: { request?: CallerRequest };
  user?: unknown;
}

/** What callbacks get as `req` where there is only the request that opened the connection. */
class HandshakeView implements CallerRequest {
  readonly headers: Handshake['headers'];
  readonly socket: Handshake['socket'];

  constructor(
    handshake: Handshake,
    readonly ip: string | undefined,
    private readonly readUser: () => unknown,
    readonly client: SocketClient | undefined,
    readonly body: unknown,
  ) {
    this.headers = handshake.headers;
    this.socket = handshake.socket;
  }

  /** Read late, since the app's guards set it between our two steps. */
  get user(): unknown {
    return this.readUser();
  }
}

/** Finds the request behind a GraphQL field or a WebSocket message. */
export class MessageCallers {
  private readonly upgrades = new WeakMap<object, IncomingMessage>();
  private readonly addresses = new WeakMap<Handshake, string | undefined>();

  /** `app` is the Express or the Fastify instance. */
  constructor(
    server: Server,
    private readonly app: object,
  ) {
    // With no listener Node treats an upgrade as a plain request, and ours must not change that.
    server.once('listening', () => {
      if (server.listenerCount('upgrade') === 0) return;
      server.prependListener('upgrade', (req: IncomingMessage, socket: object) =>
        this.upgrades.set(socket, req),
      );
    });
  }

  of(context: ExecutionContext): CallerRequest {
    if (context.getType() === 'ws') return this.ofSocket(context.getArgByIndex(0), context.getArgByIndex(1));
    const graphql = context.getArgByIndex<GraphqlContext | undefined>(2) ?? {};
    const req = graphql.reply?.request ?? graphql.req ?? graphql.request ?? {};
    const handshake = graphql.req?.extra?.request;
    if (req.ip !== undefined || handshake === undefined) return req;
    return this.view(handshake, () => req.user ?? graphql.user ?? handshake.user);
  }

  private ofSocket(client: SocketClient, body: unknown): CallerRequest {
    const { _socket: socket } = client;
    const handshake = client.request ??
      (socket && this.upgrades.get(socket)) ?? { headers: {}, socket: socket! };
    const user = () =>
      client.user ?? client.data?.user ?? client.handshake?.user ?? (handshake as Handshake).user;
    return this.view(handshake, user, client, body);
  }

  private view(
    handshake: Handshake,
    user: () => unknown,
    client?: SocketClient,
    body?: unknown,
  ): CallerRequest {
    if (!this.addresses.has(handshake)) this.addresses.set(handshake, this.addressOf(handshake));
    return new HandshakeView(handshake, this.addresses.get(handshake), user, client, body);
  }

  /** An upgrade never reaches the framework, so this borrows its own `ip` getter, and with it the app's trust setting. */
  private addressOf({ headers, socket }: Handshake): string | undefined {
    const app = this.app as { request?: object } & Record<symbol, { prototype: object }>;
    const fastifyRequest = Object.getOwnPropertySymbols(app).find(
      ({ description }) => description === 'fastify.Request',
    );
    const prototype = fastifyRequest ? app[fastifyRequest]!.prototype : app.request;
    const raw = { headers, socket };
    return (
      (prototype && (Reflect.get(prototype, 'ip', { ...raw, raw, app }) as string | undefined)) ??
      socket.remoteAddress
    );
  }
}
