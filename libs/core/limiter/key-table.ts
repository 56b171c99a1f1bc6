import type { Clock } from '../time/clock.js';

export interface Retention<Value> {
  expiresAt(value: Value): number;
  /** When the table is full, of a few neighbours the one with the least worth goes. */
  worth(value: Value): number;
}

const SWEPT_PER_INSERT = 2;
const EVICTION_SAMPLE = 8;
const IDLE_SWEEP_MS = 5000;
const IDLE_SWEEP_KEYS = 20_000;
/** From this length V8 may keep a string as a view of a larger one, such as a whole header. */
const SHORTEST_VIEW = 13;

/**
 * Values by meter and key, bounded in number, with no timer or list node per key: a cursor circles
 * the table and drops what has expired. That takes a third of the memory of an LRU cache, and a
 * flood of new keys does not push out the ones that matter.
 */
export class KeyTable<Value> {
  size = 0;
  private readonly meters = new Map<string, Map<string, Value>>();
  private cursor = this.circle();
  private timer: NodeJS.Timeout | undefined;

  constructor(
    private readonly maxKeys: number,
    private readonly clock: Clock,
    private readonly retention: Retention<Value>,
  ) {}

  /** The value may have expired. */
  get(meterId: string, key: string): Value | undefined {
    return this.meters.get(meterId)?.get(key);
  }

  set(meterId: string, key: string, value: Value, now: number): void {
    const known = this.meters.get(meterId);
    if (known?.has(key)) return void known.set(key, value);
    if (this.size >= this.maxKeys) this.evict(now);
    else this.sweep(SWEPT_PER_INSERT, now);

    let values = this.meters.get(meterId);
    if (values === undefined) this.meters.set(meterId, (values = new Map()));
    values.set(key.length < SHORTEST_VIEW ? key : Buffer.from(key).toString(), value);
    this.size++;
    this.timer ??= setInterval(() => this.sweepWhileIdle(), IDLE_SWEEP_MS).unref();
  }

  delete(meterId: string, key: string): void {
    if (this.meters.get(meterId)?.delete(key)) this.size--;
  }

  clear(): void {
    this.meters.clear();
    this.size = 0;
    this.cursor = this.circle();
    clearInterval(this.timer);
    this.timer = undefined;
  }

  /** Never ends, so it must not be advanced while the table is empty. */
  private *circle(): Generator<[Map<string, Value>, string, Value], never> {
    for (;;) {
      for (const [meterId, values] of this.meters) {
        for (const [key, value] of values) yield [values, key, value];
        if (values.size === 0) this.meters.delete(meterId);
      }
    }
  }

  private sweep(keys: number, now: number): void {
    for (let left = Math.min(keys, this.size); left > 0; left--) {
      const [values, key, value] = this.cursor.next().value;
      if (this.retention.expiresAt(value) <= now && values.delete(key)) this.size--;
    }
  }

  private sweepWhileIdle(): void {
    this.sweep(IDLE_SWEEP_KEYS, this.clock());
    if (this.size === 0) this.clear();
  }

  private evict(now: number): void {
    let least = this.cursor.next().value;
    for (let seen = 1; seen < EVICTION_SAMPLE && this.retention.expiresAt(least[2]) > now; seen++) {
      const next = this.cursor.next().value;
      const expired = this.retention.expiresAt(next[2]) <= now;
      if (expired || this.retention.worth(next[2]) < this.retention.worth(least[2])) least = next;
    }
    least[0].delete(least[1]);
    this.size--;
  }
}
