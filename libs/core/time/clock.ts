import { performance } from 'node:perf_hooks';

/** The time in milliseconds. */
export type Clock = () => number;

const origin = performance.timeOrigin;

/** Milliseconds since the epoch, with a fraction. It never steps, whatever is done to the wall clock. */
export const monotonicClock: Clock = () => origin + performance.now();
