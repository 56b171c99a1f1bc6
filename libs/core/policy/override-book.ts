import { randomBytes } from 'node:crypto';
import { LRUCache } from 'lru-cache';
import { ConfigError } from '../config/config-error.js';
import type { SpillwayEvents } from '../events/spillway-events.js';
import type { Fleet } from '../redis/fleet.js';
import { formatDuration } from '../time/duration.js';
import type { AuditTrail, Author } from './audit-trail.js';
import { describeChange, idOf, readOverride, type Change, type Override } from './override.js';
import { ignoreOutage, type Fields, type Store } from './store/store.js';

const KEY = 'overrides';
/** A field of the same hash that changes with every write, so that a poll costs one small read. */
const REVISION = 'revision';
const TOPIC = 'overrides';
const MAX_OVERRIDES = 10_000;

const newRevision = () => ({ [REVISION]: randomBytes(6).toString('hex') });

interface BookParts {
  store: Store;
  fleet: Pick<Fleet, 'on' | 'publish'>;
  events: SpillwayEvents;
  audit: AuditTrail;
  /** Gets the overrides in force, oldest first, whenever they change. */
  onChange: (overrides: readonly Override[]) => void;
}

/**
 * The fleet's overrides. The store is the truth; while it is away, the last ones read hold until they expire.
 * If it comes back empty or with a revision that was replaced, they are written again.
 */
export class OverrideBook {
  /** The whole hash as it was last read, with any record that only another version can read. */
  private stored: Fields = {};
  private readonly replaced = new LRUCache<string, true>({ max: MAX_OVERRIDES });
  private known = new Map<string, { override: Override; text: string }>();
  private inForce: readonly Override[] = [];
  private reading: Promise<void> = Promise.resolve();

  constructor(private readonly parts: BookParts) {
    // If this read fails, the next `follow` makes it again and reports why.
    parts.fleet.on(TOPIC, () => void this.read().catch(() => {}));
  }

  /** Catches up with the store and with the time. Call it every second, since a message can be lost. */
  async follow(): Promise<void> {
    this.publishChanges();
    await this.read()
      .then(() => this.removeExpired())
      .catch(ignoreOutage);
  }

  /** Stores the changes together. Setting one again only renews it, and `quietRenewal` keeps that out of the audit. */
  async set(changes: readonly Change[], author: Author, { forMs = 0, quietRenewal = false } = {}) {
    const { store, audit } = this.parts;
    await this.read();
    const fresh = new Set(changes.filter((change) => !this.known.has(idOf(change))));
    if (this.known.size + fresh.size > MAX_OVERRIDES) {
      throw new ConfigError([], `there are already ${MAX_OVERRIDES} overrides; undo some, or ban a range`);
    }
    const now = store.now();
    const { by, reason } = author;
    const overrides = changes.map((change): Override => {
      const id = idOf(change);
      const at = (quietRenewal && this.known.get(id)?.override.at) || now;
      return { id, v: 1, ...change, at, expiresAt: forMs ? now + forMs : undefined, by, reason };
    });
    const records = Object.fromEntries(overrides.map(({ id, ...stored }) => [id, JSON.stringify(stored)]));
    await store.write(KEY, { ...records, ...newRevision() });
    await this.spread();
    for (const change of quietRenewal ? fresh : changes) {
      const summary = describeChange(change) + (forMs ? ` for ${formatDuration(forMs)}` : '');
      await audit.record('override', summary, author);
    }
    return overrides;
  }

  /** Removes the overrides that match, and resolves to them. */
  async undo(matches: (override: Override) => boolean, author: Author): Promise<Override[]> {
    await this.read();
    return this.remove(matches, 'undo', author);
  }

  private removeExpired() {
    const now = this.parts.store.now();
    return this.remove(({ expiresAt = Infinity }) => expiresAt <= now, 'expire', { by: 'spillway' });
  }

  /** Several instances may try at once. The one whose removal succeeds writes the audit entry. */
  private async remove(matches: (override: Override) => boolean, action: 'undo' | 'expire', author: Author) {
    const removed: Override[] = [];
    const matching = [...this.known.values()].filter(({ override }) => matches(override));
    for (const { override, text } of matching) {
      if (await this.parts.store.remove(KEY, override.id, text, newRevision())) removed.push(override);
    }
    if (matching.length > 0) await this.spread();
    for (const override of removed) {
      const summary = `${action === 'undo' ? 'Undone' : 'Expired'}: ${describeChange(override)}`;
      await this.parts.audit.record(action, summary, author);
    }
    return removed;
  }

  private async spread(): Promise<void> {
    this.parts.fleet.publish(TOPIC);
    await this.read();
  }

  /** Reads run in turn, so that an older answer never lands on a newer one. */
  private read(): Promise<void> {
    const readNow = () => this.readIfRevised();
    return (this.reading = this.reading.then(readNow, readNow));
  }

  private async readIfRevised(): Promise<void> {
    const { store, events } = this.parts;
    const own = this.stored[REVISION];
    if ((await store.readField(KEY, REVISION)) === own) return;
    const stored = await store.read(KEY);
    const { [REVISION]: revision, ...fields } = stored;
    if (revision === own) return;
    if (revision === undefined || this.replaced.has(revision)) return this.restore(revision);
    const known: typeof this.known = new Map();
    for (const [id, text] of Object.entries(fields)) {
      const before = this.known.get(id);
      const override = before?.text === text ? before.override : readOverride(id, text);
      if (override) known.set(id, { override, text });
      else
        events.noticeOnce('warn', `Ignored the stored override ${id}: this version cannot read its format`);
    }
    if (own !== undefined) this.replaced.set(own, true);
    this.stored = stored;
    this.known = known;
    this.publishChanges();
  }

  private async restore(over: string | undefined): Promise<void> {
    const { store, events, fleet } = this.parts;
    if (!(await store.replace(KEY, REVISION, over, this.stored))) return;
    fleet.publish(TOPIC);
    const message = 'Redis had lost the latest overrides, so this instance has written them again';
    events.emit('notice', { severity: 'warn', message });
  }

  private publishChanges(): void {
    const now = this.parts.store.now();
    const inForce = Array.from(this.known.values(), ({ override }) => override)
      .filter(({ expiresAt = Infinity }) => expiresAt > now)
      .sort((a, b) => a.at - b.at || (a.id < b.id ? -1 : 1));
    if (inForce.length === this.inForce.length && inForce.every((one, index) => one === this.inForce[index]))
      return;
    this.inForce = inForce;
    this.parts.onChange(inForce);
  }
}
