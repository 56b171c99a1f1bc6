import { Body, Controller, Get, Module, Post } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { CacheFallback, Defer, Degrade, FeatureFlags, RateLimit, SpillwayModule } from 'nestjs-spillway';
import { createClient } from 'nestjs-spillway/client';
import { describeWithRedis, startRedis } from './support/redis.js';

const runs: string[] = [];

@Controller()
class Api {
  @Get('product')
  @RateLimit({ ip: '1/min' })
  @CacheFallback({ scope: 'public', stale: '1h' })
  product() {
    return { name: 'mug' };
  }

  @Get('price')
  @RateLimit({ ip: '1/min' })
  price() {
    return { cents: 499 };
  }

  @Get('picks')
  @Degrade('picks', { handler: 'usual' })
  picks() {
    return ['personal'];
  }

  usual() {
    return ['usual'];
  }

  @Post('vote')
  @RateLimit({ ip: '1/s' })
  vote(@Body() body: any) {
    runs.push(body.name);
  }

  @Post('paced')
  @RateLimit({ ip: '2/s' })
  paced() {}

  @Post('order')
  @RateLimit({ ip: '1/s' })
  @Defer({ maxWait: '1min' })
  order(@Body() body: any) {
    runs.push(body.name);
    return body;
  }

  @Post('export')
  @RateLimit({ ip: '1/min' })
  @Defer({ maxWait: '10min' })
  export() {}
}

const post = (name = '') => ({
  method: 'POST',
  headers: { 'content-type': 'application/json' },
  body: JSON.stringify({ name }),
});

describeWithRedis('the client against a Spillway app', () => {
  let redis, app, baseUrl: string;

  beforeAll(async () => {
    redis = await startRedis({ durable: true });
    // Tests share their cores, and a late answer from Redis would be taken for an outage.
    const deadline = '2s';
    const spillway = SpillwayModule.forRoot({
      redis: redis.url,
      namespace: 'client',
      limiter: { deadline },
      cache: { deadline },
      defer: { deadline, secret: 'a secret for this test alone' },
    });
    @Module({ imports: [spillway], controllers: [Api] })
    class App {}
    app = await NestFactory.create(App, { logger: false, forceCloseConnections: true });
    await app.listen(0, '127.0.0.1');
    baseUrl = await app.getUrl();
  });

  afterAll(async () => {
    await app?.close();
    await redis.stop();
  });

  beforeEach(() => void runs.splice(0));

  const read = async (client, path: string, init?: object) => {
    const answer = await client.fetch(path, init);
    const text = await answer.text();
    return [answer.rung, answer.status, text && JSON.parse(text)];
  };

  it("names the server's rungs, and falls back on its own copy where there is none", async () => {
    const client = createClient({ baseUrl });
    await app.get(FeatureFlags).degrade('picks');
    expect(await read(client, '/picks')).toEqual(['lite', 200, ['usual']]);
    expect(await read(client, '/product')).toEqual(['live', 200, { name: 'mug' }]);
    expect(await read(client, '/product')).toEqual([
      expect.stringMatching(/cached|stale/),
      200,
      { name: 'mug' },
    ]);
    expect(await read(client, '/price')).toEqual(['live', 200, { cents: 499 }]);
    expect(await read(client, '/price')).toEqual(['local', 200, { cents: 499 }]);
    expect(await read(createClient({ baseUrl }), '/price')).toEqual(['refused', 429, expect.anything()]);
  });

  it('repeats a refused POST, which runs once', async () => {
    const client = createClient({ baseUrl });
    const answers = await Promise.all(['a', 'b'].map((name) => read(client, '/vote', post(name))));
    expect(answers).toEqual(Array(2).fill(['live', 201, '']));
    expect(runs.toSorted()).toEqual(['a', 'b']);
  });

  it('paces itself so that nothing is refused', async () => {
    const client = createClient({ baseUrl, retries: 0 });
    for (let call = 0; call < 4; call++)
      expect(await read(client, '/paced', post())).toEqual(['live', 201, '']);
  });

  it('follows a deferred request to its response', async () => {
    const client = createClient({ baseUrl });
    const answers = await Promise.all(['a', 'b'].map((name) => read(client, '/order', post(name))));
    expect(answers.map(([rung]) => rung).toSorted()).toEqual(['deferred', 'live']);
    expect(answers.map(([, ...rest]) => rest)).toEqual([
      [201, { name: 'a' }],
      [201, { name: 'b' }],
    ]);
    expect(runs.toSorted()).toEqual(['a', 'b']);
  });

  it('cancels a deferred request', async () => {
    const client = createClient({ baseUrl });
    await read(client, '/export', post());
    let statusUrl = '';
    await client.fetch('/export', { ...post(), follow: false, onDeferred: (url) => (statusUrl = url) });
    expect(await client.cancel(statusUrl)).toBe(true);
    await expect(client.follow(statusUrl)).rejects.toMatchObject({
      name: 'DeferredError',
      state: 'cancelled',
    });
  });
});
