import { readFileSync } from 'node:fs';
import { Body, Controller, Get, Header, Module, Param, Post } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { Defer, RateLimit, SpillwayModule } from 'nestjs-spillway';
import { chromium } from 'playwright-core';
import { findProgram } from '../../scripts/programs.mjs';
import { fromRoot } from '../../scripts/root.mjs';
import { startRedis } from '../support/redis.js';

@Controller()
class Site {
  @Get()
  page() {
    return '<!doctype html><title>A page</title>';
  }

  @Get('client/:file')
  @Header('content-type', 'text/javascript')
  script(@Param('file') file: string) {
    return readFileSync(fromRoot('dist/esm/client', file), 'utf8');
  }
}

@Controller()
class Api {
  @Get('me')
  @RateLimit({ ip: '2/min' })
  me() {
    return 'alice';
  }

  @Post('order')
  @RateLimit({ ip: '1/s' })
  @Defer({ maxWait: '1min' })
  order(@Body() body: object) {
    return body;
  }
}

const closers: (() => Promise<unknown>)[] = [];
afterAll(async () => {
  for (const close of closers.toReversed()) await close();
});

async function listen(metadata: object): Promise<string> {
  @Module(metadata)
  class App {}
  const cors = { origin: true, credentials: true };
  const app = await NestFactory.create(App, { logger: false, forceCloseConnections: true, cors });
  closers.push(() => app.close());
  await app.listen(0, '127.0.0.1');
  return app.getUrl();
}

// Text, so that the test runner's compiler leaves its `import` alone.
const scenario = (baseUrl: string) => `(async () => {
  const { createClient } = await import('/client/index.js');
  const blind = createClient({ baseUrl: '${baseUrl}' });
  const told = createClient({ baseUrl: '${baseUrl}', identity: () => 'alice' });
  const read = async (client, path, init) => {
    const answer = await client.fetch(path, { credentials: 'include', ...init });
    const text = await answer.text();
    return answer.ok ? answer.rung + ' ' + text : answer.rung;
  };
  const me = [];
  for (const client of [blind, told, blind, told]) me.push(await read(client, '/me'));
  const order = () => read(told, '/order', { method: 'POST', body: new URLSearchParams({ item: 'mug' }) });
  return { me, orders: (await Promise.all([order(), order()])).sort() };
})()`;

it('runs the built client in Chromium, across origins', async () => {
  const redis = await startRedis({ durable: true });
  closers.push(redis.stop);
  const defer = { secret: 'a secret for this test alone', deadline: '2s' };
  const spillway = SpillwayModule.forRoot({
    redis: redis.url,
    namespace: 'browser',
    limiter: { deadline: '2s' },
    defer,
  });
  const apiUrl = await listen({ imports: [spillway], controllers: [Api] });
  const siteUrl = await listen({ controllers: [Site] });
  const browser = await chromium.launch({ executablePath: findProgram('chromium') });
  closers.push(() => browser.close());

  const page = await browser.newPage();
  await page.goto(siteUrl);
  expect(await page.evaluate(scenario(apiUrl))).toEqual({
    me: ['live alice', 'live alice', 'refused', 'local alice'],
    orders: ['deferred {"item":"mug"}', 'live {"item":"mug"}'],
  });
});
