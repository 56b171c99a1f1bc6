import { type Level, PRIORITIES, type PriorityName } from '../events/event-map.js';
import { easedBelow, type Signals } from '../health/signals.js';
import type { FeatureOptions } from './feature-options.js';

const FIRST_HOLD_MS = 10_000;
const LONGEST_HOLD_MS = 300_000;
/** Degrading again this soon after returning, or within its last hold if that is longer, is a flap. */
const FLAP_MS = 60_000;
const SAMPLES_TO_DEGRADE = 2;
const SAMPLES_TO_RETURN = 2;
const RETURN_STEP = 1 / 8;
/** Signals lag, so a feature is served in full for a while before it counts as restored. */
const SAMPLES_TO_CONFIRM = 4;

/** For a feature with no thresholds of its own. */
export function degradesAt(level: Level, priority: PriorityName): boolean {
  return level === 'overloaded' || (level === 'strained' && priority === 'low');
}

/** What the signals make of one feature. Overrides are laid over this, and don't stop it. */
export class Feature {
  options: FeatureOptions = {};
  routePriority: PriorityName | undefined;
  /** Why it is degraded. It stays so all through its return, so a return that fails is no flap. */
  cause: string | undefined;
  /** The share of requests served in full. */
  share = 1;
  /** Why it should degrade, and since when. */
  pressure: { cause: string; sinceMs: number } | undefined;
  private hotSamples = 0;
  private calmSamples = 0;
  private wholeSamples = 0;
  private holdMs = FIRST_HOLD_MS;
  private heldUntilMs = 0;
  private restoredAtMs = -Infinity;
  private owedInFull = 0;

  constructor(readonly name: string) {}

  get priority(): PriorityName {
    return this.options.priority ?? this.routePriority ?? 'normal';
  }

  /** 0 is the most important. */
  get rank(): number {
    return PRIORITIES.indexOf(this.priority);
  }

  get restoreBelow(): Record<string, number> {
    const above = Object.entries(this.options.degradeAbove ?? {});
    const eased = Object.fromEntries(above.map(([signal, value]) => [signal, easedBelow(value)]));
    return { ...eased, ...this.options.restoreBelow };
  }

  /** Spreads the full answers evenly over the requests. */
  servesLite(): boolean {
    if (this.share === 1) return false;
    this.owedInFull += this.share;
    if (this.owedInFull < 1) return true;
    this.owedInFull--;
    return false;
  }

  observeSignals(signals: Signals, level: Level, nowMs: number): void {
    const { degradeAbove } = this.options;
    const over = Object.entries(degradeAbove ?? {}).find(
      ([signal, value]) => (signals[signal] ?? NaN) > value,
    );
    this.hotSamples = over ? this.hotSamples + 1 : 0;
    // One high sample is enough while it returns: the return is the likely cause.
    const confirmed = this.hotSamples >= (this.cause === undefined ? SAMPLES_TO_DEGRADE : 1);
    if (degradeAbove) this.press(over && confirmed ? `${over[0]} above ${over[1]}` : undefined, nowMs);
    else this.observeLevel(level, nowMs);
    const eased = Object.entries(this.restoreBelow).every(
      ([signal, value]) => (signals[signal] ?? value) <= value,
    );
    this.calmSamples = eased && !over && !this.pressure ? this.calmSamples + 1 : 0;
  }

  observeLevel(level: Level, nowMs: number): void {
    if (this.options.degradeAbove) return;
    this.press(degradesAt(level, this.priority) ? `level ${level}` : undefined, nowMs);
  }

  degrade(cause: string, nowMs: number): void {
    const flapped = this.cause !== undefined || nowMs - this.restoredAtMs < Math.max(FLAP_MS, this.holdMs);
    this.holdMs = flapped ? Math.min(LONGEST_HOLD_MS, 2 * this.holdMs) : FIRST_HOLD_MS;
    this.heldUntilMs = nowMs + this.holdMs;
    this.cause = cause;
    this.share = this.wholeSamples = 0;
  }

  mayReturn(nowMs: number): boolean {
    return this.cause !== undefined && this.calmSamples >= SAMPLES_TO_RETURN && nowMs >= this.heldUntilMs;
  }

  stepBack(nowMs: number): void {
    if (this.share < 1) {
      this.share += RETURN_STEP;
    } else if (++this.wholeSamples >= SAMPLES_TO_CONFIRM) {
      this.cause = undefined;
      this.restoredAtMs = nowMs;
    }
  }

  private press(cause: string | undefined, nowMs: number): void {
    this.pressure = cause === undefined ? undefined : { cause, sinceMs: this.pressure?.sinceMs ?? nowMs };
  }
}
