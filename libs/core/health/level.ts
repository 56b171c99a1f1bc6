import type { Level } from '../events/event-map.js';
import { easedBelow, type LevelThresholds, type Signals } from './signals.js';

const LEVELS = ['normal', 'strained', 'overloaded'] as const;
const SAMPLES_TO_RISE = 2;
const SAMPLES_TO_FALL = 5;

/** Turns samples into a level. It rises after two bad samples, and falls after five clearly better ones. */
export class LevelJudge {
  private rank = 0;
  private recent: number[] = Array.from({ length: SAMPLES_TO_FALL }, () => 0);

  constructor(private readonly thresholds: Readonly<Record<string, LevelThresholds>>) {}

  judge(signals: Signals): Level {
    this.recent = [...this.recent.slice(1), this.exceeds(signals, 2) ? 2 : Number(this.exceeds(signals, 1))];
    const atLeast = Math.min(...this.recent.slice(-SAMPLES_TO_RISE));
    this.rank = Math.min(Math.max(this.rank, atLeast), Math.max(...this.recent));
    return LEVELS[this.rank]!;
  }

  private exceeds(signals: Signals, rank: 1 | 2): boolean {
    return Object.entries(this.thresholds).some(([signal, { [LEVELS[rank]]: threshold }]) => {
      if (threshold === undefined) return false;
      return (signals[signal] ?? NaN) > (this.rank >= rank ? easedBelow(threshold) : threshold);
    });
  }
}
