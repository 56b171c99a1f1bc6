import { performance } from 'node:perf_hooks';
import type { Clock } from '../time/clock.js';

/** What admission needs of the event loop. Tests pass a simulated one. */
export interface AdmissionEnv {
  clock: Clock;
  /** Runs `task` after this turn's I/O, as `setImmediate` does. */
  defer(task: () => void): void;
  /** Runs `task` after a delay, without keeping the process alive. */
  delay(task: () => void, ms: number): void;
  /** How long the loop has waited for work, in all. */
  idleMs(): number;
}

export const eventLoop: AdmissionEnv = {
  clock: () => performance.now(),
  defer: (task) => void setImmediate(task),
  delay: (task, ms) => void setTimeout(task, ms).unref(),
  idleMs: () => performance.eventLoopUtilization().idle,
};
