import { setTimeout as sleep } from 'node:timers/promises';
import { orderRequest, type OrderFleet } from './order-fleet.js';
import type { Random } from './random.js';

/** What a client knows of one order. */
export interface Order {
  reference: string;
  /** `unknown`: some attempt had no answer, so it may have run. `refused`: every attempt was refused. */
  answer: 'created' | 'accepted' | 'refused' | 'unknown';
  location?: string;
  /** What its status URL said last. `missing` is a 404. */
  state?: string;
}

const KEYED_ATTEMPTS = 4;
const POLLERS = 16;
const FINAL = ['done', 'expired', 'cancelled', 'interrupted', 'missing'];

export const hasEnded = ({ state }: Order) => FINAL.includes(state!);

/** Callers, and their ledger. Half send an `Idempotency-Key` and retry; a few cancel. */
export class Clients {
  readonly orders: Order[] = [];
  accepted = 0;
  private readonly underWay = new Set<Promise<void>>();

  constructor(
    private readonly fleet: OrderFleet,
    private readonly random: Random,
  ) {}

  place(): void {
    const order: Order = { reference: `order-${this.orders.length}`, answer: 'refused' };
    this.orders.push(order);
    const placing = this.send(order).finally(() => this.underWay.delete(placing));
    this.underWay.add(placing);
  }

  /** Polls every status URL until it has ended, or until none has for `patienceMs`. */
  async settle(patienceMs: number): Promise<void> {
    await Promise.all(this.underWay);
    let open = this.orders.filter(({ location }) => location);
    for (let progressAt = Date.now(); open.length > 0 && Date.now() - progressAt < patienceMs;) {
      const line = open.values();
      const poller = async () => {
        for (const order of line) await this.poll(order);
      };
      await Promise.all(Array.from({ length: POLLERS }, poller));
      if (open.some(hasEnded)) progressAt = Date.now();
      open = open.filter((order) => !hasEnded(order));
      if (open.length > 0) await sleep(1000);
    }
  }

  private async send(order: Order): Promise<void> {
    const [keyed, repeats, cancels] = [this.random() < 0.5, this.random() < 0.1, this.random() < 0.02];
    const request = orderRequest(order.reference, this.random() * 20, keyed ? order.reference : undefined);
    for (let attempt = 1; attempt <= (keyed ? KEYED_ATTEMPTS : 1); attempt++) {
      if (attempt > 1) await sleep(500);
      const reply = await this.fleet.call('/orders', request).catch(() => undefined);
      if (reply?.status === 201) order.answer = 'created';
      else if (reply?.status === 202) order.answer = 'accepted';
      else if (!reply?.headers.has('spillway-refused')) order.answer = 'unknown';
      order.location = reply?.headers.get('location') ?? undefined;
      if (order.answer === 'created' || order.answer === 'accepted') break;
    }
    if (order.location) this.accepted++;
    if (order.location && cancels) {
      const reply = await this.fleet.call(order.location, { method: 'DELETE' }).catch(() => undefined);
      if (reply?.status === 200) order.state = 'cancelled';
    } else if (keyed && repeats && (order.location || order.answer === 'created')) {
      await this.fleet.call('/orders', request).catch(() => {});
    }
  }

  private async poll(order: Order): Promise<void> {
    if (hasEnded(order)) return;
    const reply = await this.fleet.call(order.location!).catch(() => undefined);
    if (reply?.status === 200) order.state = reply.json.state;
    if (reply?.status === 404) order.state = 'missing';
  }
}
