import { LRUCache } from 'lru-cache';
import { sizeOf, splitTags, type Entry } from './entry.js';

const MAX_TOMBSTONES = 20_000;

export interface Copy {
  readonly entry: Entry;
  /** When Redis last had nothing newer. */
  confirmedAt: number;
  tick: number;
}

/** This process's copies, bounded in bytes, with the same tombstones as Redis has. */
export class LocalTier {
  /** Counts invalidations. What was read or loaded at one tick is dead once a tag of it is buried at a later one. */
  tick = 0;
  private floor = 0;
  private readonly tombstones = new Map<string, number>();
  private readonly copies: LRUCache<string, Copy>;

  constructor(maxBytes: number) {
    this.copies = new LRUCache({
      maxSize: maxBytes,
      sizeCalculation: ({ entry }, key) => sizeOf(entry) + key.length,
    });
  }

  get bytes(): number {
    return this.copies.calculatedSize;
  }

  get(key: string, now: number): Copy | undefined {
    const copy = this.copies.get(key);
    if (copy === undefined) return undefined;
    if (copy.entry.expiresAt <= now || !this.alive(copy.entry.tags, copy.tick)) {
      this.copies.delete(key);
      return undefined;
    }
    copy.tick = this.tick;
    return copy;
  }

  set(key: string, entry: Entry, now: number, tick = this.tick): void {
    // A small Buffer is a view of a shared slab, all of which a kept view would pin.
    const body = Buffer.allocUnsafeSlow(entry.body.length);
    entry.body.copy(body);
    this.copies.set(key, { entry: { ...entry, body }, confirmedAt: now, tick });
  }

  alive(tags: string, sinceTick: number): boolean {
    if (sinceTick === this.tick) return true;
    return (
      sinceTick >= this.floor && splitTags(tags).every((tag) => (this.tombstones.get(tag) ?? 0) <= sinceTick)
    );
  }

  bury(tags: string): void {
    for (const tag of splitTags(tags)) {
      this.tombstones.delete(tag);
      this.tombstones.set(tag, ++this.tick);
    }
    if (this.tombstones.size <= MAX_TOMBSTONES) return;
    for (const [tag, tick] of this.tombstones) {
      if (this.tombstones.size <= MAX_TOMBSTONES * 0.9) break;
      this.tombstones.delete(tag);
      this.floor = tick;
    }
  }

  clear(): void {
    this.copies.clear();
    this.tombstones.clear();
    this.floor = ++this.tick;
  }
}
