export type Fields = Record<string, string>;

/** Small records that the whole fleet shares. A key without `ttlMs` is kept until it is emptied. */
export interface Store {
  /** Whole milliseconds since the epoch, on the clock that the fleet shares. */
  now(): number;
  syncClock(): Promise<void>;
  read(key: string): Promise<Fields>;
  readField(key: string, field: string): Promise<string | undefined>;
  /** Sets all of the fields or none. */
  write(key: string, fields: Fields, ttlMs?: number): Promise<void>;
  /** Removes a field and sets `others` with it, unless it no longer holds `value`. Resolves to whether it did. */
  remove(key: string, field: string, value: string, others?: Fields): Promise<boolean>;
  /** Replaces a whole hash, unless `field` no longer holds `value`. Resolves to whether it did. */
  replace(key: string, field: string, value: string | undefined, fields: Fields): Promise<boolean>;
  add(key: string, amounts: Record<string, number>, ttlMs: number): Promise<void>;
  /** Puts a value at the head of a list, and keeps the newest `keep`. */
  push(key: string, value: string, keep: number): Promise<void>;
  newest(key: string, count: number): Promise<string[]>;
}

/** The store cannot be reached or refused the command, which may still have taken effect if it only timed out. */
export class StoreUnavailableError extends Error {
  override readonly name = 'StoreUnavailableError';
}

/** For background work, which tries again by itself: an outage is no fault, and anything else is. */
export function ignoreOutage(error: unknown): undefined {
  if (!(error instanceof StoreUnavailableError)) throw error;
}

/** A stored record of the given format version, or nothing if it is anything else. */
export function readRecord<Stored extends { v: number }>(text: string, v: Stored['v']): Stored | undefined {
  try {
    const record = JSON.parse(text) as Stored;
    return record.v === v ? record : undefined;
  } catch {
    return undefined;
  }
}
