import { KeyTable } from '../../core/limiter/key-table.js';
import type { Clock } from '../../core/time/clock.js';
import { orAfter } from '../../core/time/or-after.js';
import type { RouteReading } from '../limits/plan.js';
import type { Passage } from './passage.js';

const MAX_BARRED = 100_000;
const MAX_WAIT_MS = 5000;
const MAX_WAITING = 10_000;

/**
 * A request over a limit still meets the app's guards on its way to a rung, which would let a caller
 * guess passwords for free. So one caller's such requests meet them one at a time, and the first that
 * they reject bars the caller until the limit resets.
 */
export class Probation {
  private readonly barredUntil: KeyTable<number>;
  /** By caller, the end of the last request in line. */
  private readonly lines = new Map<string, Promise<unknown>>();
  private waiting = 0;

  constructor(private readonly clock: Clock) {
    this.barredUntil = new KeyTable(MAX_BARRED, clock, {
      expiresAt: (until) => until,
      worth: (until) => until,
    });
  }

  /** Resolves to whether the request may meet the guards now. */
  async admit(passage: Passage, { check, reason, resetAfterMs }: RouteReading): Promise<boolean> {
    const { meter, key } = check;
    const barred = () => (this.barredUntil.get(meter.id, key) ?? -Infinity) > this.clock();
    if (barred() || this.waiting >= MAX_WAITING) return false;

    const caller = `${meter.id}|${key}`;
    const ahead = this.lines.get(caller);
    let leave!: () => void;
    const line = Promise.all([ahead, new Promise<void>((resolve) => (leave = resolve))]).then(() => true);
    this.lines.set(caller, line);
    void line.then(() => this.lines.get(caller) === line && this.lines.delete(caller));

    this.waiting++;
    const itsTurn = ahead === undefined || (await orAfter(ahead, MAX_WAIT_MS)) !== undefined;
    this.waiting--;
    if (!itsTurn || barred() || passage.exchange.closed) {
      leave();
      return false;
    }

    passage.endProbation = leave;
    passage.exchange.onClose(() => {
      const now = this.clock();
      const forMs = reason === 'limit' ? resetAfterMs : meter.rule.periodMs;
      if (!passage.cleared) this.barredUntil.set(meter.id, key, now + forMs, now);
      leave();
    });
    return true;
  }

  clear(): void {
    this.barredUntil.clear();
  }
}
