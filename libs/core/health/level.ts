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
    const exceeds = (rank: 1 | 2) => this.over(signals, rank).length > 0;
    this.recent = [...this.recent.slice(1), exceeds(2) ? 2 : Number(exceeds(1))];
    const atLeast = Math.min(...this.recent.slice(-SAMPLES_TO_RISE));
    this.rank = Math.min(Math.max(this.rank, atLeast), Math.max(...this.recent));
    return LEVELS[this.rank]!;
  }

  /** The signals that hold the level where it is, each with its value. */
  cause(signals: Signals): string | undefined {
    const over = this.rank === 0 ? [] : this.over(signals, this.rank as 1 | 2);
    return (
      over.map((signal) => `${signal} at ${Number(signals[signal]!.toPrecision(3))}`).join(', ') || undefined
    );
  }

  private over(signals: Signals, rank: 1 | 2): string[] {
    return Object.keys(this.thresholds).filter((signal) => {
      const threshold = this.thresholds[signal]![LEVELS[rank]];
      if (threshold === undefined) return false;
      return (signals[signal] ?? NaN) > (this.rank >= rank ? easedBelow(threshold) : threshold);
    });
  }
}
