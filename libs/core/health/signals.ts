import { ConfigError } from '../config/config-error.js';

export type Signals = Readonly<Record<string, number>>;

/** The values above which a signal makes the level `strained` or `overloaded`. */
export interface LevelThresholds {
  strained?: number | undefined;
  overloaded?: number | undefined;
}

export const DEFAULT_THRESHOLDS: Readonly<Record<string, LevelThresholds>> = {
  cpu: { strained: 0.85, overloaded: 0.95 },
  memory: { strained: 0.9, overloaded: 0.95 },
  heap: { strained: 0.85, overloaded: 0.95 },
  eventLoop: { strained: 100, overloaded: 250 },
  latency: { strained: 1000, overloaded: 2500 },
  errors: { strained: 0.25, overloaded: 0.5 },
  shed: { strained: 0.01, overloaded: 0.1 },
};

export const BUILT_IN_SIGNALS: readonly string[] = Object.keys(DEFAULT_THRESHOLDS);
const SHARES = new Set(['cpu', 'memory', 'heap', 'errors', 'shed']);

/** How far a signal must fall below a threshold to count as back under it. */
export function easedBelow(threshold: number): number {
  return threshold - 0.1 * Math.abs(threshold);
}

/** Throws unless `signal` exists and can reach `value`. */
export function checkThreshold(
  path: string[],
  signal: string,
  value: number,
  known: readonly string[],
): void {
  if (!known.includes(signal)) throw new ConfigError(path, `is not a signal; there are ${known.join(', ')}`);
  if (SHARES.has(signal) && (value < 0 || value > 1)) {
    throw new ConfigError(path, 'must be a share from 0 to 1, such as 0.9 for 90%');
  }
}
