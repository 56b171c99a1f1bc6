import { LRUCache } from 'lru-cache';
import { unaskedReading, type Check, type Maybe, type Meter, type Reading } from '../limiter/check.js';
import { monotonicClock } from '../time/clock.js';
import { orAfter } from '../time/or-after.js';
import { enforced, laneOf } from './lanes.js';
import type { QueueStore } from './store.js';

/** Longer than the pause between two rounds of the drain, each of which renews it. */
const KNOWN_MS = 2500;
/** A lane that is waiting for a permit is not asked about again for this long, or until the permit comes. */
const TRUSTED_MS = 50;

/** Keeps newcomers from taking the permits that queued requests are waiting for. */
export class Backlog {
  private knownUntil = 0;
  private readonly blocked = new LRUCache<string, { index: number; permitAt: number; until: number }>({
    max: 1000,
  });

  constructor(private readonly store: QueueStore) {}

  /** There may be a backlog now. Until then, no request asks Redis about one. */
  note(): void {
    this.knownUntil = monotonicClock() + KNOWN_MS;
  }

  /** Something may have emptied or paused a lane. */
  forget(): void {
    this.blocked.clear();
  }

  /** A refusal for the first of `checks` whose budget queued requests are waiting for. Never rejects. */
  refusalFor<M extends Meter>(
    checks: readonly Check<M>[],
    deadlineMs: number,
  ): Maybe<Reading<M> | undefined> {
    const { link, ledger } = this.store;
    const now = monotonicClock();
    if (now >= this.knownUntil || !link.up) return undefined;
    const candidates = checks.filter(enforced);
    const lanes = candidates.map(laneOf);
    const refusal = (index: number, waitMs: number) => {
      const retryAfterMs = Math.max(1, Math.ceil(waitMs));
      return unaskedReading(candidates[index]!, 0, retryAfterMs, 'backlog', retryAfterMs);
    };
    const id = lanes.join();
    const known = this.blocked.get(id);
    if (known && now < known.until) return refusal(known.index, known.permitAt - now);

    const ask = link
      .run((client) => ledger.blocked(client, lanes))
      .then(
        ({ index, waitMs = 0 }) => {
          if (index === undefined) return undefined;
          this.blocked.set(id, { index, permitAt: now + waitMs, until: now + Math.min(waitMs, TRUSTED_MS) });
          return refusal(index, waitMs);
        },
        () => undefined,
      );
    return orAfter(ask, deadlineMs);
  }
}
