import { monotonicClock, type Clock } from '../../time/clock.js';
import type { Fields, Store } from './store.js';

/** The store of a fleet of one. */
export class MemoryStore implements Store {
  private readonly hashes = new Map<string, { fields: Map<string, string>; expiresAt: number }>();
  private readonly lists = new Map<string, string[]>();

  constructor(private readonly clock: Clock = monotonicClock) {}

  now(): number {
    return Math.floor(this.clock());
  }

  async syncClock(): Promise<void> {}

  async read(key: string): Promise<Fields> {
    return Object.fromEntries(this.find(key)?.fields ?? []);
  }

  async readField(key: string, field: string): Promise<string | undefined> {
    return this.find(key)?.fields.get(field);
  }

  async write(key: string, fields: Fields, ttlMs = Infinity): Promise<void> {
    const hash = this.open(key, ttlMs);
    for (const [field, value] of Object.entries(fields)) hash.set(field, value);
  }

  async remove(key: string, field: string, value: string, others: Fields = {}): Promise<boolean> {
    const hash = this.find(key)?.fields;
    if (hash?.get(field) !== value) return false;
    for (const other of Object.entries(others)) hash.set(...other);
    return hash.delete(field);
  }

  async replace(key: string, field: string, value: string | undefined, fields: Fields): Promise<boolean> {
    if (this.find(key)?.fields.get(field) !== value) return false;
    this.hashes.set(key, { fields: new Map(Object.entries(fields)), expiresAt: Infinity });
    return true;
  }

  async add(key: string, amounts: Record<string, number>, ttlMs: number): Promise<void> {
    const hash = this.open(key, ttlMs);
    for (const [field, amount] of Object.entries(amounts)) {
      hash.set(field, String(Number(hash.get(field) ?? 0) + amount));
    }
  }

  async push(key: string, value: string, keep: number): Promise<void> {
    this.lists.set(key, [value, ...(this.lists.get(key) ?? [])].slice(0, keep));
  }

  async newest(key: string, count: number): Promise<string[]> {
    return this.lists.get(key)?.slice(0, count) ?? [];
  }

  private find(key: string) {
    const hash = this.hashes.get(key);
    return hash && hash.expiresAt > this.now() ? hash : undefined;
  }

  /** Making a key drops the expired ones, so no timer is needed. */
  private open(key: string, ttlMs: number): Map<string, string> {
    const now = this.now();
    const found = this.find(key);
    if (!found) for (const [old, { expiresAt }] of this.hashes) if (expiresAt <= now) this.hashes.delete(old);
    const fields = found?.fields ?? new Map<string, string>();
    this.hashes.set(key, { fields, expiresAt: now + ttlMs });
    return fields;
  }
}
