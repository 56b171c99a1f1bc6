import { adaptive } from './adaptive.js';
import type { Arithmetic } from './algorithm.js';
import { bucket } from './bucket.js';
import { concurrency } from './concurrency.js';
import { fixedWindow } from './fixed-window.js';
import { MAX_LOG_ENTRIES, slidingLog, slidingWindow } from './sliding.js';

export const ALGORITHM_NAMES = [
  'sliding-window',
  'fixed-window',
  'sliding-log',
  'token-bucket',
  'leaky-bucket',
  'adaptive',
  'concurrency',
] as const;
export type AlgorithmName = (typeof ALGORITHM_NAMES)[number];

export interface Algorithm {
  readonly name: AlgorithmName;
  /** Its letter in Redis keys and in the script. */
  readonly code: string;
  readonly arithmetic: Arithmetic;
  /** Nothing but time ends a refusal, so it need not be asked for again before then. */
  readonly predictable: boolean;
  /** The largest count, for an algorithm whose state grows with it. */
  readonly maxLimit?: number;
}

const list: Algorithm[] = [
  { name: 'sliding-window', code: 'w', arithmetic: slidingWindow, predictable: true },
  { name: 'fixed-window', code: 'f', arithmetic: fixedWindow, predictable: true },
  { name: 'sliding-log', code: 'l', arithmetic: slidingLog, predictable: true, maxLimit: MAX_LOG_ENTRIES },
  { name: 'token-bucket', code: 't', arithmetic: bucket, predictable: true },
  { name: 'leaky-bucket', code: 'k', arithmetic: bucket, predictable: true },
  { name: 'adaptive', code: 'a', arithmetic: adaptive, predictable: false },
  { name: 'concurrency', code: 'c', arithmetic: concurrency, predictable: false, maxLimit: 10_000 },
];

export const ALGORITHMS = Object.fromEntries(list.map((one) => [one.name, one])) as Record<
  AlgorithmName,
  Algorithm
>;
