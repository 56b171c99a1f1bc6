// One instance of an app that takes orders into SQLite. `ORDER_APP` holds its settings as JSON.
import { setTimeout as sleep } from 'node:timers/promises';
import { Body, Controller, Module, Post } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import Sqlite from 'libsql';
import { Defer, enableGracefulShutdown, RateLimit, SpillwayModule } from 'nestjs-spillway';

const { adapter, database, rate, idempotent, spillway } = JSON.parse(process.env.ORDER_APP);

const sqlite = new Sqlite(database);
sqlite.exec('PRAGMA busy_timeout = 10000; PRAGMA synchronous = OFF');
const insert = sqlite.prepare('INSERT INTO orders (reference) VALUES (?)');

class Orders {
  async place({ reference, workMs }) {
    insert.run(reference);
    await sleep(workMs);
    return { reference };
  }
}
const place = [Orders.prototype, 'place', Object.getOwnPropertyDescriptor(Orders.prototype, 'place')];
Body()(Orders.prototype, 'place', 0);
for (const decorate of [Post(), RateLimit({ total: rate }), Defer({ idempotent })]) decorate(...place);
Controller('orders')(Orders);

class OrderApp {}
Module({ imports: [SpillwayModule.forRoot(spillway)], controllers: [Orders] })(OrderApp);

const platform =
  adapter === 'fastify'
    ? new (await import('@nestjs/platform-fastify')).FastifyAdapter()
    : new (await import('@nestjs/platform-express')).ExpressAdapter();
const app = await NestFactory.create(OrderApp, platform, { logger: ['error', 'warn'] });
enableGracefulShutdown(app, { delay: '1ms' });
await app.listen(0, '127.0.0.1');
console.log(`Listening on ${await app.getUrl()} `);
