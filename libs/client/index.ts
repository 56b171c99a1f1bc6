export type { Answer, Rung } from './answer.js';
export { createClient, type CallInit, type SpillwayClient } from './client.js';
export { DeferredError, type DeferredOutcome } from './deferred.js';
export type { ClientOptions } from './options.js';
