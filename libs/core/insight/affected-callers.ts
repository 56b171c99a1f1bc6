import type { DeniedEvent, LimitEvent } from '../events/event-map.js';
import type { Clock } from '../time/clock.js';

export const MAX_TRACKED_CALLERS = 1024;
/** Requests that were already on their way when the refusal left are not retries. */
const IN_FLIGHT_MS = 250;
const FORGET_AFTER_MS = 5 * 60_000;
const HALF_LIFE_MS = 30_000;

export interface AffectedCaller {
  dimension: string;
  caller: string;
  label: string;
  /** Where it was last limited, and from which address. */
  route: string;
  address: string | undefined;
  /** Limited requests since tracking began. Never too high, and too low only after an eviction. */
  hits: number;
  /** Of those, how many came back to the route before the `Retry-After` of an earlier refusal. */
  earlyRetries: number;
  /** What callers are ranked by: hits, fading with age. */
  weight: number;
  lastAt: number;
}

interface Tracked extends AffectedCaller {
  /** The eviction threshold when it came in: the most weight that it can have had unseen. */
  credit: number;
  toldAt: number;
  toldRoute: string;
  retryAt: number;
}

/**
 * The callers that limits and bans stop most, in bounded memory. This is Space-Saving with eviction in batches: when the
 * table is full the lighter half goes, so a hit costs constant time however many callers a flood has.
 */
export class AffectedCallers {
  private readonly byDimension = new Map<string, Map<string, Tracked>>();
  private tracked: Tracked[] = [];
  private threshold = 0;
  private fadedAt: number;

  /** `refuses` says whether a limited request to that route is sure to get a `Retry-After`, and no other rung. */
  constructor(
    private readonly clock: Clock,
    private readonly refuses: (route: string) => boolean,
  ) {
    this.fadedAt = clock();
  }

  count(event: DeniedEvent & Partial<LimitEvent>): void {
    if (event.shadow || event.dimension === 'total') return;
    const entry = this.byDimension.get(event.dimension)?.get(event.caller) ?? this.track(event);
    const now = this.clock();
    entry.hits++;
    entry.weight++;
    entry.route = event.route;
    entry.address = event.address;
    entry.lastAt = now;
    if (now < entry.retryAt) {
      if (now - entry.toldAt > IN_FLIGHT_MS && event.route === entry.toldRoute) entry.earlyRetries++;
    } else if (event.retryAfterMs !== undefined && this.refuses(event.route)) {
      entry.toldAt = now;
      entry.toldRoute = event.route;
      entry.retryAt = now + Math.ceil(event.retryAfterMs / 1000) * 1000;
    }
  }

  /** The heaviest callers now. Call it regularly: it also fades old hits and forgets quiet callers. */
  top(count: number): AffectedCaller[] {
    const now = this.clock();
    const fade = 0.5 ** ((now - this.fadedAt) / HALF_LIFE_MS);
    this.fadedAt = now;
    this.threshold *= fade;
    for (const entry of this.tracked) {
      entry.weight *= fade;
      entry.credit *= fade;
    }
    this.keep((entry) => now - entry.lastAt < FORGET_AFTER_MS);
    return this.tracked
      .sort((a, b) => b.weight - a.weight)
      .slice(0, count)
      .map(({ dimension, caller, label, route, address, hits, earlyRetries, weight, lastAt }) => {
        return { dimension, caller, label, route, address, hits, earlyRetries, weight, lastAt };
      });
  }

  private track({ dimension, caller, label, route, address }: DeniedEvent): Tracked {
    if (this.tracked.length >= MAX_TRACKED_CALLERS) this.evictLighterHalf();
    const entry: Tracked = {
      dimension,
      caller,
      label,
      route,
      address,
      hits: 0,
      earlyRetries: 0,
      weight: 0,
      lastAt: 0,
      credit: this.threshold,
      toldAt: 0,
      toldRoute: '',
      retryAt: 0,
    };
    this.tracked.push(entry);
    this.index(entry);
    return entry;
  }

  private evictLighterHalf(): void {
    const weights = new Float64Array(this.tracked.map((entry) => entry.weight + entry.credit)).sort();
    this.threshold = weights[weights.length >> 1]!;
    this.keep((entry) => entry.weight + entry.credit > this.threshold);
  }

  private keep(wanted: (entry: Tracked) => boolean): void {
    const kept = this.tracked.filter(wanted);
    if (kept.length === this.tracked.length) return;
    this.tracked = kept;
    this.byDimension.clear();
    for (const entry of kept) this.index(entry);
  }

  private index(entry: Tracked): void {
    let callers = this.byDimension.get(entry.dimension);
    if (callers === undefined) this.byDimension.set(entry.dimension, (callers = new Map()));
    callers.set(entry.caller, entry);
  }
}
