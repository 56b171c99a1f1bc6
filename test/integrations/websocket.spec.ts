import { once } from 'node:events';
import { UseGuards } from '@nestjs/common';
import { WsAdapter } from '@nestjs/platform-ws';
import { SubscribeMessage, WebSocketGateway } from '@nestjs/websockets';
import { RateLimit, SkipSpillway } from 'nestjs-spillway';
import { io } from 'socket.io-client';
import WebSocket from 'ws';
import { ADAPTERS, latch, onRedis, startApp } from '../support/app.js';
import { describeWithRedis } from '../support/redis.js';
import { suiteRedis } from '../support/suite-redis.js';
import { until } from '../support/until.js';

const auth = {
  canActivate(context: any) {
    context.switchToWs().getClient().user = { id: context.switchToWs().getData().as };
    return true;
  },
};

const reply = { event: 'reply', data: 'ok' };

@WebSocketGateway()
class Chat {
  @SubscribeMessage('say') @RateLimit({ ip: '2/min' }) say() {
    return reply;
  }
  @SubscribeMessage('mine') @UseGuards(auth) @RateLimit({ user: '1/min' }) mine() {
    return reply;
  }
  @SubscribeMessage('room') @RateLimit({ room: { rate: '1/min', key: (req) => req.body.room } }) room() {
    return reply;
  }
  @SubscribeMessage('plain') plain() {
    return reply;
  }
  @SubscribeMessage('ping') @SkipSpillway() ping() {
    return reply;
  }
}

const closers: (() => void)[] = [];
afterEach(() => closers.splice(0).forEach((close) => close()));

/** Each gives a function that sends a message and resolves to the reply's or the exception's data. */
const CLIENTS = {
  async 'socket.io'(url: string, headers: Record<string, string>) {
    const socket = io(url, { extraHeaders: headers, forceNew: true, reconnection: false });
    closers.push(() => socket.close());
    return (event: string, data = {}) =>
      new Promise<any>((resolve) =>
        socket
          .offAny()
          .onAny((_name, answer) => resolve(answer))
          .emit(event, data),
      );
  },
  async ws(url: string, headers: Record<string, string>) {
    const socket = new WebSocket(url.replace('http', 'ws'), { headers });
    closers.push(() => socket.terminate());
    await once(socket, 'open');
    return async (event: string, data = {}) => {
      socket.send(JSON.stringify({ event, data }));
      return JSON.parse((await once(socket, 'message'))[0]).data;
    };
  },
};

describe.each(
  ADAPTERS.flatMap((adapter) => (['socket.io', 'ws'] as const).map((library) => [library, adapter] as const)),
)('%s on %s', (library, adapter) => {
  async function start(spec = {}) {
    const setUp = (app: any) => library === 'ws' && app.useWebSocketAdapter(new WsAdapter(app));
    const app = await startApp(adapter, { providers: [Chat], setUp, ...spec });
    return (from: string) => CLIENTS[library](app.url, { 'x-forwarded-for': from });
  }
  const codes = async (answers: (() => Promise<any>)[]) => {
    const results = [];
    for (const answer of answers) results.push(await answer().then((data) => data.code ?? data));
    return results;
  };
  const REFUSED = 'TOO_MANY_REQUESTS';

  it('limits an address across its connections, and refuses with an exception event', async () => {
    const connect = await start();
    const [first, second, other] = await Promise.all(
      ['203.0.113.1', '203.0.113.1', '203.0.113.2'].map(connect),
    );
    expect([await first('say'), await second('say'), await other('say')]).toEqual(['ok', 'ok', 'ok']);
    expect(await first('say')).toMatchObject({
      status: 'error',
      code: REFUSED,
      retry_after: 60,
      cause: { pattern: 'say' },
    });
  });

  it('ignores a forwarded address when no proxy is trusted', async () => {
    const connect = await start({ trustProxy: false });
    const sends = await Promise.all(['203.0.113.1', '203.0.113.2', '203.0.113.3'].map(connect));
    expect(await codes(sends.map((send) => () => send('say')))).toEqual(['ok', 'ok', REFUSED]);
  });

  it('counts per user after the guards, and by a key from the message', async () => {
    const send = await (await start())('203.0.113.1');
    expect(await codes(['a', 'b', 'a'].map((as) => () => send('mine', { as })))).toEqual([
      'ok',
      'ok',
      REFUSED,
    ]);
    expect(await codes([1, 2, 1].map((room) => () => send('room', { room })))).toEqual(['ok', 'ok', REFUSED]);
  });

  it('charges module-level limits once a message, except on an exempt handler', async () => {
    const send = await (await start({ spillway: { limits: { ip: '2/min' } } }))('203.0.113.1');
    const events = ['plain', 'plain', 'plain', 'ping'];
    expect(await codes(events.map((event) => () => send(event)))).toEqual(['ok', 'ok', REFUSED, 'ok']);
  });
});

describeWithRedis('a gateway whose limits are on Redis', () => {
  const redis = suiteRedis();
  const token = 'an-admin-token-for-tests';
  const ONE_SLOT = { rate: 1, algorithm: 'concurrency' } as const;

  async function start() {
    const seen: string[] = [];
    const work = latch();
    @WebSocketGateway()
    class Rooms {
      @SubscribeMessage('join') @RateLimit({ ip: () => '100/min' }) join() {
        seen.push('join');
      }
      @SubscribeMessage('say') say() {
        seen.push('say');
      }
      @SubscribeMessage('render') @RateLimit({ total: ONE_SLOT }) async render() {
        seen.push('render');
        await work.opened;
        return reply;
      }
      handleDisconnect() {
        seen.push('left');
      }
    }
    const app = await startApp('express', {
      providers: [Rooms],
      spillway: onRedis(redis.url, { admin: { token } }),
    });
    const connect = async () => {
      const socket = io(app.url, { forceNew: true, reconnection: false, transports: ['websocket'] });
      closers.push(() => socket.close());
      await once(socket as any, 'connect');
      return socket;
    };
    /** Sends a message, and leaves while its limit waits for Redis. */
    async function sendAndLeave(event: string) {
      const socket = await connect();
      const asked = jest.spyOn(app.runtime.engine, 'decide');
      redis.freeze();
      socket.emit(event);
      await until(() => asked.mock.calls.length > 0);
      socket.close();
      await until(() => seen.includes('left'));
      redis.thaw();
    }
    return { app, seen, work, connect, sendAndLeave };
  }

  it("runs one socket's messages in their order, though only some wait for Redis", async () => {
    const { seen, connect } = await start();
    (await connect()).emit('join').emit('say').emit('join').emit('say');
    await until(() => seen.length === 4);
    expect(seen).toEqual(['join', 'say', 'join', 'say']);
  });

  it('runs the message of a client that has left meanwhile', async () => {
    const { seen, sendAndLeave } = await start();
    await sendAndLeave('join');
    await until(() => seen.length === 2);
    expect(seen).toEqual(['left', 'join']);
  });

  it('holds the slot of a client that has left until its handler is done, and no longer', async () => {
    const { app, seen, work, sendAndLeave } = await start();
    await sendAndLeave('render');
    await until(() => seen.includes('render'));
    const send = await CLIENTS['socket.io'](app.url, {});
    expect((await send('render')).code).toBe('TOO_MANY_REQUESTS');
    work.open();
    await until(async () => (await send('render')) === 'ok');
  });

  it("takes an operator's concurrency limit only where it can enforce one", async () => {
    const { app } = await start();
    const override = (route: string) =>
      app.call('/spillway/api/overrides', {
        headers: { authorization: `Bearer ${token}` },
        body: { route, limits: { ip: ONE_SLOT } },
      });
    expect((await override('WS render')).status).toBe(200);
    expect((await override('WS say')).json).toMatchObject({
      status: 400,
      detail: expect.stringContaining('on a gateway only if'),
    });
  });
});
