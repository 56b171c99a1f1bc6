import type { Clock } from '../time/clock.js';
import { unaskedReading, type Check, type Meter, type Verdict } from './check.js';
import { MemoryStore } from './memory-store.js';
import { scaleRule } from './rule.js';

const RETRY_MS = 1000;

/** A part of each limit, enforced by this instance alone. Its refusals are not the caller's fault. */
export class LocalShare {
  readonly store: MemoryStore;
  private readonly scaled = new WeakMap<Meter, { part: number; meter: Meter }>();

  constructor(
    private readonly reason: 'outage' | 'shrunk',
    maxKeys: number,
    clock: Clock,
  ) {
    this.store = new MemoryStore(maxKeys, clock);
  }

  consume(checks: readonly Check[], part: number): Verdict {
    const verdict = this.store.consume(checks.map((check) => this.cut(check, part)));
    verdict.readings.forEach((reading, index) => {
      const check = checks[index]!;
      const { receipt, check: cut } = reading;
      reading.check = check;
      if (receipt) {
        const issuer = {
          giveBack: () => this.store.giveBack(cut, receipt),
          renew: () => this.store.renew(cut, receipt),
        };
        reading.receipt = { takenAt: receipt.takenAt, ticket: receipt.ticket, issuer };
      }
      if (reading.reason === undefined) return;
      const neverFits = check.cost > check.meter.rule.usable;
      verdict.readings[index] = neverFits
        ? unaskedReading(check, reading.remaining, reading.resetAfterMs, 'cost')
        : { ...reading, reason: this.reason, retryAfterMs: reading.retryAfterMs ?? RETRY_MS };
    });
    return verdict;
  }

  cut({ meter, key, cost }: Check, part: number): Check {
    let scaled = this.scaled.get(meter);
    if (scaled?.part !== part) {
      scaled = { part, meter: { id: meter.id, rule: scaleRule(meter.rule, part) } };
      this.scaled.set(meter, scaled);
    }
    return { meter: scaled.meter, key, cost };
  }
}
