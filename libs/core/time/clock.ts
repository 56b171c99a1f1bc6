import { performance } from 'node:perf_hooks';

/** The time in milliseconds. */
export type Clock = () => number;

const origin = performance.timeOrigin;

/** Milliseconds since the epoch, with a fraction. It never steps, whatever is done to the wall clock. */
export const monotonicClock: Clock = () => origin + performance.now();

const EARLY_MS = 20;

/** The delay to the next whole second. A timer can fire a little early, which must not make two of one second. */
export const untilNextSecondMs = (nowMs: number) => 1000 + EARLY_MS - ((nowMs + EARLY_MS) % 1000);
