import type { LimitReason } from '../events/event-map.js';
import type { Charge } from './algorithms/algorithm.js';
import type { Rule } from './rule.js';

/** A rule applied to one budget. Its callers each have a count under their own key. */
export interface Meter {
  /** Names the counts: meters with one `id` share them. */
  readonly id: string;
  readonly rule: Rule;
}

export function meterId(budget: string, rule: Rule): string {
  return `${budget}|${rule.stateId}`;
}

/** What one request asks of one meter. */
export interface Check<M extends Meter = Meter> {
  readonly meter: M;
  /** Short and printable: see `storedKey`. */
  readonly key: string;
  readonly cost: number;
}

/** Proof of a charge, with which its store can undo it. */
export interface Receipt extends Charge {
  readonly issuer: {
    giveBack(check: Check, receipt: Receipt): void;
    renew?(check: Check, receipt: Receipt): void;
  };
}

/** How one check stands after a decision. */
export interface Reading<M extends Meter = Meter> {
  check: Check<M>;
  remaining: number;
  resetAfterMs: number;
  /** Set when the check had no room. In an allowed verdict, that is a shadow rule's report. */
  reason: LimitReason | undefined;
  retryAfterMs: number | undefined;
  /** How long a leaky bucket holds the request. */
  holdMs: number;
  /** Set when the check was charged. */
  receipt: Receipt | undefined;
}

export interface Verdict<M extends Meter = Meter> {
  allowed: boolean;
  readings: Reading<M>[];
}

export type Maybe<T> = T | Promise<T>;

/** A reading of a check that no store was asked about. */
export function unaskedReading<M extends Meter>(
  check: Check<M>,
  remaining: number,
  resetAfterMs: number,
  reason?: LimitReason,
  retryAfterMs?: number,
): Reading<M> {
  return { check, remaining, resetAfterMs, reason, retryAfterMs, holdMs: 0, receipt: undefined };
}

export function giveBack(readings: readonly Reading[]): void {
  for (const { check, receipt } of readings) receipt?.issuer.giveBack(check, receipt);
}

/** Of the checks that refused a request, the one that refuses it longest. */
export function decisiveRefusal<M extends Meter>(readings: readonly Reading<M>[]): Reading<M> {
  let decisive: Reading<M> | undefined;
  for (const reading of readings) {
    if (reading.reason === undefined || reading.check.meter.rule.shadow) continue;
    if (!decisive || (reading.retryAfterMs ?? Infinity) > (decisive.retryAfterMs ?? Infinity))
      decisive = reading;
  }
  return decisive!;
}

export function holdMsOf(readings: readonly Reading[]): number {
  let holdMs = 0;
  for (const reading of readings) holdMs = Math.max(holdMs, reading.holdMs);
  return holdMs;
}

export function assertCost(cost: unknown): asserts cost is number {
  if (typeof cost === 'number' && cost >= 0) return;
  throw new RangeError(
    `A cost must be a number, 0 or more, not ${typeof cost === 'number' ? cost : typeof cost}`,
  );
}
