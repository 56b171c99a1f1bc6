import { z } from 'zod';
import { count, duration } from '../config/fields.js';
import type { SpillwayEvents } from '../events/spillway-events.js';
import { redisTarget } from '../redis/target.js';
import type { Clock } from '../time/clock.js';
import type { Check, Maybe, Meter, Reading, Verdict } from './check.js';
import { HeldSlots } from './held-slots.js';
import { LocalShare } from './local-share.js';
import { MemoryStore } from './memory-store.js';
import { SharedCounts } from './shared-counts.js';
import { decideInStages } from './stages.js';

export const engineSchema = z.strictObject({
  redis: redisTarget,
  deadline: duration.prefault('50ms'),
  maxKeys: count.default(300_000),
});

export interface EngineOptions extends z.output<typeof engineSchema> {
  namespace: string;
  events: SpillwayEvents;
  clock: Clock;
  /** The part of its share that this instance offers under a `shrink` rule. */
  shrink?: { readonly factor: number };
}

const shrinks = ({ meter }: Check) => meter.rule.shrink;

/** Decides checks, all-or-nothing, and at once where it need not ask Redis. Every limit goes through here. */
export class LimitEngine {
  readonly shared: SharedCounts | undefined;
  private readonly local: MemoryStore;
  private readonly shrunk: LocalShare;
  private readonly slots: HeldSlots;
  private readonly shrink: { readonly factor: number };

  constructor({ redis, namespace, deadline, maxKeys, events, clock, shrink }: EngineOptions) {
    if (redis !== undefined) {
      this.shared = new SharedCounts({ target: redis, namespace, deadlineMs: deadline, maxKeys, events });
    }
    this.local = new MemoryStore(maxKeys, clock);
    this.shrunk = new LocalShare('shrunk', maxKeys, clock);
    this.slots = new HeldSlots(clock);
    this.shrink = shrink ?? { factor: 1 };
  }

  /** Never rejects. `checks` is not empty, and has callers' own limits before shared ones. */
  decide<M extends Meter>(checks: readonly Check<M>[], waitMs?: number): Maybe<Verdict<M>> {
    const shrunk = this.shrink.factor < 1 && checks.some(shrinks);
    const verdict = shrunk ? this.decideShrunk(checks, waitMs) : this.consume(checks, waitMs);
    return verdict as Maybe<Verdict<M>>;
  }

  /** Keeps the `concurrency` slots that a verdict took, until the returned function is called. */
  hold(readings: readonly Reading[]): (() => void) | undefined {
    return this.slots.hold(readings);
  }

  /** Makes a budget whole, and lifts its lockout. Rejects if Redis could not be told. */
  async forget(check: Check): Promise<void> {
    this.local.forget(check);
    this.shrunk.store.forget(check);
    await this.shared?.forget(check);
  }

  /** Forgets everything that this process knows. */
  clear(): void {
    this.local.clear();
    this.shrunk.store.clear();
    this.shared?.clear();
  }

  async close(): Promise<void> {
    this.slots.releaseAll();
    await this.shared?.close();
    this.clear();
  }

  private consume(checks: readonly Check[], waitMs: number | undefined): Maybe<Verdict> {
    return this.shared ? this.shared.consume(checks, waitMs) : this.local.consume(checks);
  }

  private decideShrunk(checks: readonly Check[], waitMs: number | undefined): Maybe<Verdict> {
    const shrinking = checks.filter(shrinks);
    const part = this.shrink.factor / (this.shared?.instances ?? 1);
    return decideInStages([() => this.shrunk.consume(shrinking, part), () => this.consume(checks, waitMs)]);
  }
}
