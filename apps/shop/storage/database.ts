import { join } from 'node:path';
import { Injectable, type OnApplicationShutdown } from '@nestjs/common';
import Sqlite from 'libsql';
import { settings } from '../settings.js';
import { createOnce } from './create-once.js';
import { addSampleData } from './sample-data.js';

const SCHEMA = `
  CREATE TABLE users (id INTEGER PRIMARY KEY, username TEXT NOT NULL UNIQUE, passwordHash TEXT NOT NULL, plan TEXT NOT NULL);
  CREATE TABLE products (id INTEGER PRIMARY KEY, name TEXT NOT NULL, priceCents INTEGER NOT NULL, sold INTEGER NOT NULL DEFAULT 0);
  CREATE INDEX products_by_sales ON products (sold);
  CREATE TABLE purchases (customerId INTEGER NOT NULL, productId INTEGER NOT NULL, PRIMARY KEY (customerId, productId));
  -- reference is the client's own. It is not unique, so that an order that ran twice would show as two rows.
  CREATE TABLE orders (
    id INTEGER PRIMARY KEY, userId INTEGER NOT NULL, productId INTEGER NOT NULL, quantity INTEGER NOT NULL,
    totalCents INTEGER NOT NULL, reference TEXT, createdAt TEXT NOT NULL
  );
  CREATE INDEX orders_by_user ON orders (userId);
`;

function create(path: string): void {
  const sqlite = new Sqlite(path);
  sqlite.exec(SCHEMA);
  sqlite.transaction(() => addSampleData(sqlite))();
  // Lets one instance read while another writes.
  sqlite.exec('PRAGMA journal_mode = WAL');
  sqlite.close();
}

@Injectable()
export class Database implements OnApplicationShutdown {
  private readonly sqlite = new Sqlite(createOnce(join(settings.DATA_DIR, 'shop.db'), create));

  constructor() {
    this.sqlite.exec('PRAGMA busy_timeout = 5000');
  }

  /** Prepares a statement once, and gives a function that runs it. */
  query<Row>(sql: string): (...values: (string | number | null)[]) => Row[] {
    const statement = this.sqlite.prepare(sql);
    return (...values) => statement.all(values) as Row[];
  }

  onApplicationShutdown(): void {
    this.sqlite.close();
  }
}
