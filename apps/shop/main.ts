import { Logger, ValidationPipe, type INestApplication } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import type { NestExpressApplication } from '@nestjs/platform-express';
import { enableGracefulShutdown } from 'nestjs-spillway';
import { settings } from './settings.js';
import { ShopModule } from './shop.module.js';

/** Spillway takes callers' addresses from the adapter, so this is where proxies are trusted. */
async function createApp(): Promise<INestApplication> {
  const proxies = settings.TRUST_PROXY ?? false;
  const trustProxy = typeof proxies === 'number' ? (_address: string, hop: number) => hop < proxies : proxies;
  if (settings.ADAPTER === 'fastify') {
    const { FastifyAdapter } = await import('@nestjs/platform-fastify');
    return NestFactory.create(ShopModule, new FastifyAdapter({ trustProxy }));
  }
  const app = await NestFactory.create<NestExpressApplication>(ShopModule);
  app.set('trust proxy', trustProxy);
  return app;
}

const app = await createApp();
app.useGlobalPipes(new ValidationPipe({ transform: true, whitelist: true }));
enableGracefulShutdown(app, { delay: settings.DRAIN_DELAY });
await app.listen(settings.PORT, settings.HOST);
new Logger('Shop').log(`Listening on ${await app.getUrl()} with ${settings.ADAPTER}`);
