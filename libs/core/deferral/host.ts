import type { Check } from '../limiter/check.js';
import type { OwedCheck, StoredRequest, StoredResponse } from './stored.js';

/** What deferral needs from the app that it serves. */
export interface DeferralHost {
  hasRoute(route: string): boolean;
  /** The owed limits under today's rules. */
  checksFor(route: string, owed: readonly OwedCheck[]): Check[];
  /** Runs the request through the app. Rejects if it did not end in an answer. */
  replay(request: StoredRequest): Promise<StoredResponse>;
  /** Direct traffic is being shed, so the backlog should only trickle. */
  overloaded(): boolean;
}
