import type { Clock } from '../time/clock.js';
import { unaskedReading, type Check, type Verdict } from './check.js';
import { KeyTable } from './key-table.js';
import { LocalShare } from './local-share.js';
import type { Tally } from './tally.js';

const RETRY_MS = 1000;
/** A budget fuller than this is not worth remembering, which spares a write for most decisions. */
const NEARLY_WHOLE = 0.99;

type Remainder = [wholeAt: number, free: number];

/** Decides while Redis cannot, from this instance's share of each rate and of what was last known to remain. */
export class Outage {
  private readonly share: LocalShare;
  private readonly remainders: KeyTable<Remainder>;

  constructor(
    maxKeys: number,
    private readonly clock: Clock,
  ) {
    this.share = new LocalShare('outage', maxKeys, clock);
    this.remainders = new KeyTable(maxKeys, clock, {
      expiresAt: ([wholeAt]) => wholeAt,
      worth: ([, free]) => -free,
    });
  }

  learn({ meter, key }: Check, { free, resetMs }: Tally): void {
    if (meter.rule.onRedisDown !== 'share' || free > meter.rule.usable * NEARLY_WHOLE) return;
    const now = this.clock();
    const known = this.remainders.get(meter.id, key);
    if (known === undefined) return this.remainders.set(meter.id, key, [now + resetMs, free], now);
    known[0] = now + resetMs;
    known[1] = free;
  }

  decide(checks: readonly Check[], instances: number): Verdict {
    const policyOf = ({ meter: { rule }, cost }: Check) =>
      rule.onRedisDown === 'refuse' && (rule.shadow || cost === 0) ? 'allow' : rule.onRedisDown;
    const closed = checks.find((check) => policyOf(check) === 'refuse');
    if (closed)
      return { allowed: false, readings: [unaskedReading(closed, 0, RETRY_MS, 'outage', RETRY_MS)] };

    const shared = checks.filter((check) => policyOf(check) === 'share');
    for (const check of shared) this.applyRemainder(check, instances);
    const verdict = this.share.consume(shared, 1 / instances);
    for (const check of checks) {
      if (policyOf(check) === 'allow')
        verdict.readings.push(unaskedReading(check, check.meter.rule.usable, 0));
    }
    return verdict;
  }

  forget(check: Check): void {
    this.share.store.forget(check);
    this.remainders.delete(check.meter.id, check.key);
  }

  clear(): void {
    this.share.store.clear();
    this.remainders.clear();
  }

  /** Charges the share with what the fleet had used, dated so that it comes back when it would have in Redis. */
  private applyRemainder(check: Check, instances: number): void {
    const remainder = this.remainders.get(check.meter.id, check.key);
    if (remainder === undefined) return;
    this.remainders.delete(check.meter.id, check.key);
    const [wholeAt, free] = remainder;
    const now = this.clock();
    if (wholeAt <= now) return;

    const { store } = this.share;
    const look = { ...this.share.cut(check, 1 / instances), cost: 0 };
    const { remaining } = store.consume([look]).readings[0]!;
    const cost = remaining - Math.ceil(Math.max(0, Math.floor(free)) / instances);
    if (cost <= 0) return;
    const { rule } = look.meter;
    const { arithmetic } = rule.algorithm;
    const trial = arithmetic.fresh(0);
    arithmetic.take(trial, rule, 0, cost, 0);
    store.consume(
      [{ ...look, cost }],
      Math.floor(Math.min(now, wholeAt - arithmetic.resetMs(trial, rule, 0))),
    );
  }
}
