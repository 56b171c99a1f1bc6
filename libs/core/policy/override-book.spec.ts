import { SpillwayEvents } from '../events/spillway-events.js';
import { AUDIT_ENTRIES_KEPT, AuditTrail } from './audit-trail.js';
import { OverrideBook } from './override-book.js';
import type { Change } from './override.js';
import { MemoryStore } from './store/memory-store.js';
import { StoreUnavailableError } from './store/store.js';

const ban = (caller: string): Change => ({ kind: 'ban', dimension: 'user', caller });
const author = { by: 'on-call' };
let now: number;
let store: MemoryStore;
let audit: AuditTrail;

/** An instance that hears no messages, so it has only its poll. */
function instance() {
  const seen = { banned: [] as string[] };
  const book = new OverrideBook({
    store,
    audit,
    events: new SpillwayEvents(),
    fleet: { on() {}, publish() {} },
    onChange: (overrides) => (seen.banned = overrides.map((override: any) => override.caller)),
  });
  return Object.assign(seen, { book });
}

beforeEach(() => {
  now = 1_000_000;
  store = new MemoryStore(() => now);
  audit = new AuditTrail(store, new SpillwayEvents());
});

test('an instance that misses the message follows on its next poll', async () => {
  const [a, b] = [instance(), instance()];
  await a.book.set([ban('x')], author);
  expect([a.banned, b.banned]).toEqual([['x'], []]);
  await b.book.follow();
  expect(b.banned).toEqual(['x']);
  await b.book.undo(() => true, author);
  await a.book.follow();
  expect([a.banned, b.banned]).toEqual([[], []]);
});

test('an expiry is audited once, however many instances see it', async () => {
  const all = [instance(), instance(), instance()];
  await all[0].book.set([ban('x')], author, { forMs: 60_000 });
  await Promise.all(all.map(({ book }) => book.follow()));
  now += 60_000;
  await Promise.all(all.map(({ book }) => book.follow()));
  expect(all.flatMap(({ banned }) => banned)).toEqual([]);
  expect((await audit.newest(9)).map(({ summary }) => summary)).toEqual([
    'Expired: Ban user x',
    'Ban user x for 1min',
  ]);
});

test('while the store is away, overrides hold and still expire', async () => {
  const a = instance();
  await a.book.set([ban('brief')], author, { forMs: 1000 });
  await a.book.set([ban('lasting')], author);
  store.readField = () => Promise.reject(new StoreUnavailableError('away'));
  now += 1000;
  await a.book.follow();
  expect(a.banned).toEqual(['lasting']);
});

test('overrides and the audit trail are bounded', async () => {
  const { book } = instance();
  await book.set(
    Array.from({ length: 10_000 }, (_, index) => ban(String(index))),
    author,
  );
  await expect(book.set([ban('one more')], author)).rejects.toThrow('already 10000 overrides');
  await expect(book.set([ban('7')], author)).resolves.toHaveLength(1);
  expect(await audit.newest(Infinity)).toHaveLength(AUDIT_ENTRIES_KEPT);
});
