import type { SpillwayEvents } from '../events/spillway-events.js';
import { type Clock, monotonicClock } from '../time/clock.js';
import type { Signals } from './signals.js';

const FLOOR = 0.1;
/** A cut takes this long to show in the signals. */
const SETTLE_MS = 2500;

/** What rules with `shrink: true` scale this instance's share by. It follows the monitor's samples. */
export class Shrink {
  /** 1 when whole. */
  factor = 1;
  private unwell = false;
  private cutAtMs = -Infinity;

  constructor(
    events: SpillwayEvents,
    private readonly clock: Clock = monotonicClock,
  ) {
    events.on('signals', (signals) => this.follow(signals));
  }

  private follow({ cpu = 0, memory = 0, latency = 0 }: Signals): void {
    const nowMs = this.clock();
    if (nowMs - this.cutAtMs < SETTLE_MS) return;
    const stillUnwell = this.unwell;
    this.unwell = cpu > 0.85 || memory > 0.9 || latency > 1000;
    if (this.unwell) {
      this.factor = Math.max(FLOOR, this.factor * (stillUnwell ? 0.5 : 0.7));
      this.cutAtMs = nowMs;
    } else {
      this.factor = Math.min(1, this.factor * 1.2);
    }
  }
}
