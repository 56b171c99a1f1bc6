import type Sqlite from 'libsql';
import { hashPassword } from '../auth/password.js';
import { secret } from './secrets.js';

const USERS = { alice: 'free', bob: 'free', carol: 'pro', dave: 'pro' };
const STYLES = [
  'Plain',
  'Folding',
  'Rustic',
  'Compact',
  'Tall',
  'Round',
  'Heavy',
  'Striped',
  'Nested',
  'Travel',
];
const MATERIALS = ['oak', 'steel', 'glass', 'copper', 'bamboo', 'clay', 'walnut', 'enamel', 'cork', 'slate'];
const THINGS = ['bowl', 'lamp', 'stool', 'tray', 'jug', 'shelf', 'planter', 'clock', 'mug', 'box'];
const CUSTOMERS = 1000;
const PURCHASES_PER_CUSTOMER = 12;

/** Four users who share `SAMPLE_PASSWORD`, products 1 to 1000, and a purchase history to recommend from. */
export function addSampleData(sqlite: Sqlite.Database): void {
  const addUser = sqlite.prepare('INSERT INTO users (username, passwordHash, plan) VALUES (?, ?, ?)');
  for (const [username, plan] of Object.entries(USERS)) {
    addUser.run(username, hashPassword(secret('SAMPLE_PASSWORD')), plan);
  }

  const names = STYLES.flatMap((style) =>
    MATERIALS.flatMap((material) => THINGS.map((thing) => `${style} ${material} ${thing}`)),
  );
  const addProduct = sqlite.prepare('INSERT INTO products (name, priceCents) VALUES (?, ?)');
  for (const name of names) addProduct.run(name, 499 + 100 * Math.floor(Math.random() * 90));

  const addPurchase = sqlite.prepare('INSERT OR IGNORE INTO purchases VALUES (?, ?)');
  for (let purchase = 0; purchase < CUSTOMERS * PURCHASES_PER_CUSTOMER; purchase++) {
    // Squaring makes a few products much more popular than the rest.
    addPurchase.run(purchase % CUSTOMERS, 1 + Math.floor(Math.random() ** 2 * names.length));
  }
  sqlite.exec(`
    UPDATE products SET sold = sales.count
    FROM (SELECT productId, count(*) AS count FROM purchases GROUP BY productId) AS sales WHERE productId = id
  `);
}
