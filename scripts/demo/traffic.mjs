import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';

const POPULAR_PRODUCTS = 20;

const upTo = (count) => 1 + Math.floor(Math.random() * count);

/** Open-loop load: a request is sent when it is due, however slowly the ones before it are answered. */
export class Traffic {
  /** The references of the orders that got a 201 or a 202. */
  accepted = [];
  probes = { sent: 0, ready: 0 };
  #pending = new Set();

  constructor(fleet, token, table) {
    const shopper = () => `198.51.100.${upTo(200)}`;
    const scraper = () => `203.0.113.${upTo(3)}`;
    const product = () => `/products/${upTo(POPULAR_PRODUCTS)}`;
    this.fleet = fleet;
    this.table = table;
    this.kinds = {
      browse: () => fleet.call(product(), { from: shopper() }),
      scrape: () => fleet.call(product(), { from: scraper() }),
      recommend: () =>
        fleet.call(`/recommendations?productId=${upTo(POPULAR_PRODUCTS)}`, { from: shopper() }),
      // Nothing is cached for these, so past the limit there is no rung left.
      crawl: () => fleet.call(`/products/${upTo(1000)}?visit=${randomUUID()}`, { from: '192.0.2.1' }),
      order: async () => {
        const body = { productId: upTo(POPULAR_PRODUCTS), reference: randomUUID() };
        const answer = await fleet.call('/orders', { method: 'POST', from: shopper(), token, body });
        if (answer.status === 201 || answer.status === 202) this.accepted.push(body.reference);
        return answer;
      },
    };
  }

  /** Sends one second of `rates`, which gives the requests of each kind. Latency counts from when each was due. */
  async second(rates) {
    const start = performance.now();
    const schedule = Object.entries(rates)
      .flatMap(([kind, count]) =>
        Array.from({ length: count }, () => ({ kind, dueAt: start + Math.random() * 1000 })),
      )
      .toSorted((a, b) => a.dueAt - b.dueAt);
    for (const shop of this.fleet.shops) this.#track(this.#probe(shop));
    for (const { kind, dueAt } of schedule) {
      if (dueAt > performance.now()) await sleep(dueAt - performance.now());
      this.#track(this.#send(kind, dueAt));
    }
    await sleep(Math.max(0, start + 1000 - performance.now()));
  }

  async settled() {
    await Promise.all(this.#pending);
  }

  async #send(kind, dueAt) {
    const answer = await this.kinds[kind]().catch(() => undefined);
    this.table.record(answer, performance.now() - dueAt);
  }

  async #probe(shop) {
    this.probes.sent += 1;
    const answer = await this.fleet.call('/health/ready', { shop }).catch(() => undefined);
    if (answer?.status === 200) this.probes.ready += 1;
  }

  #track(promise) {
    this.#pending.add(promise);
    void promise.then(() => this.#pending.delete(promise));
  }
}
