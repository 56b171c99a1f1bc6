import type { Store } from '../policy/store/store.js';

export const SLOT_MS = 15 * 60_000;
export const SLOTS_PER_DAY = 96;
const DAYS_KEPT = 28;
const TTL_MS = (DAYS_KEPT + 1) * SLOTS_PER_DAY * SLOT_MS;
const FLUSH_EVERY_MS = 30_000;

/** The series of all routes together. It has a count, if only 0, for every slot in which an instance ran. */
export const ALL_ROUTES = '*';

const keyOf = (day: number, route: string) => `history:v1:${day}:${route}`;

/** Requests a second for each slot, oldest first; `null` where nothing was recorded. */
export type Series = (number | null)[];

/** How many requests each route got, refused ones too, in each quarter of an hour of the last 28 days. */
export class History {
  private pending = new Map<string, number>();
  private pendingSince: number;

  constructor(private readonly store: Store) {
    this.pendingSince = store.now();
  }

  /** Counts requests that have just arrived, and now and then stores what has been counted. */
  async add(requests: Iterable<[route: string, count: number]>): Promise<void> {
    for (const [route, count] of requests) {
      for (const series of [route, ALL_ROUTES])
        this.pending.set(series, (this.pending.get(series) ?? 0) + count);
    }
    const now = this.store.now();
    const slotEnded = Math.floor(now / SLOT_MS) !== Math.floor(this.pendingSince / SLOT_MS);
    if (slotEnded || now - this.pendingSince >= FLUSH_EVERY_MS) await this.flush();
  }

  async flush(): Promise<void> {
    const slot = Math.floor(this.pendingSince / SLOT_MS);
    const counts = new Map([[ALL_ROUTES, 0], ...this.pending]);
    this.pending = new Map();
    this.pendingSince = this.store.now();
    const day = Math.floor(slot / SLOTS_PER_DAY);
    await Promise.all(
      Array.from(counts, ([route, count]) =>
        this.store.add(keyOf(day, route), { [slot % SLOTS_PER_DAY]: count }, TTL_MS),
      ),
    );
  }

  /** The slot that is still being counted. Every series ends just before it. */
  currentSlot(): number {
    return Math.floor(this.store.now() / SLOT_MS);
  }

  /** The traffic of these routes together, from the first whole slot on record up to `endSlot`. */
  async read(routes: readonly string[], endSlot: number): Promise<Series> {
    const all = await this.counts(ALL_ROUTES, endSlot);
    const parts: (typeof all)[] = [];
    for (const route of routes) parts.push(route === ALL_ROUTES ? all : await this.counts(route, endSlot));
    const series = all.map((count, index) => {
      // Beside a gap the fleet was starting or stopping, so the slot is only partly counted.
      const whole = count !== null && all[index - 1] !== null && all[index + 1] !== null;
      return whole ? parts.reduce((sum, part) => sum + (part[index] ?? 0), 0) / (SLOT_MS / 1000) : null;
    });
    const first = series.findIndex((rate) => rate !== null);
    return first < 0 ? [] : series.slice(first);
  }

  private async counts(route: string, endSlot: number): Promise<(number | null)[]> {
    const startSlot = endSlot - DAYS_KEPT * SLOTS_PER_DAY;
    const firstDay = Math.floor(startSlot / SLOTS_PER_DAY);
    const days = await Promise.all(
      Array.from({ length: DAYS_KEPT + 1 }, (_, index) => this.store.read(keyOf(firstDay + index, route))),
    );
    return Array.from({ length: endSlot - startSlot }, (_, index) => {
      const slot = startSlot + index;
      const count = days[Math.floor(slot / SLOTS_PER_DAY) - firstDay]![slot % SLOTS_PER_DAY];
      return count === undefined ? null : Number(count);
    });
  }
}
