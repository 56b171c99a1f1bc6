import { AsyncResource } from 'node:async_hooks';
import { performance } from 'node:perf_hooks';
import type { Clock } from '../time/clock.js';

/** What admission needs of the event loop. Tests pass a simulated one. */
export interface AdmissionEnv {
  clock: Clock;
  /** Runs `task` when the current callback returns, as `process.nextTick` does. */
  soon(task: () => void): void;
  /** Runs `task` after this turn's I/O, as `setImmediate` does. */
  defer(task: () => void): void;
  /** Runs `task` after a delay, without keeping the process alive. */
  delay(task: () => void, ms: number): void;
  /** How long the loop has waited for work, in all. */
  idleMs(): number;
}

/** Node's own loop. Tasks run in the async context that called this, so no request inherits another's. */
export function nodeEventLoop(): AdmissionEnv {
  const scope = new AsyncResource('SpillwayAdmission');
  return {
    clock: () => performance.now(),
    soon: (task) => scope.runInAsyncScope(() => process.nextTick(task)),
    defer: (task) => void scope.runInAsyncScope(() => setImmediate(task)),
    delay: (task, ms) => void scope.runInAsyncScope(() => setTimeout(task, ms).unref()),
    idleMs: () => performance.eventLoopUtilization().idle,
  };
}
