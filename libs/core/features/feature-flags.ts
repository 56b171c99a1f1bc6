import { z } from 'zod';
import { ConfigError, locate, parseConfig } from '../config/config-error.js';
import { duration, name as nameSchema } from '../config/fields.js';
import { type Level, PRIORITIES, type PriorityName } from '../events/event-map.js';
import type { SpillwayEvents } from '../events/spillway-events.js';
import { BUILT_IN_SIGNALS, type Signals } from '../health/signals.js';
import type { Fleet } from '../redis/fleet.js';
import { type Clock, monotonicClock } from '../time/clock.js';
import { type Duration, quote } from '../time/duration.js';
import {
  checkFeature,
  type FeatureLayer,
  featureLayerSchema,
  type FeatureOptions,
  type FeaturesOptions,
  featuresSchema,
  layOver,
} from './feature-options.js';
import { Feature } from './feature.js';
import { Order } from './order.js';
import { type Override, Overrides } from './overrides.js';

export { type FeatureLayer, type FeatureOptions, type FeaturesOptions, featuresSchema };

export interface OverrideOptions {
  /** How long the override lasts. Default: until `auto`. */
  for?: Duration | undefined;
}

export interface FeatureStatus {
  name: string;
  priority: PriorityName;
  degraded: boolean;
  /** `override`, `policy`, or what degraded it, such as `cpu above 0.9`. */
  cause: string | undefined;
  /** The share of requests served in full, from 0 to 1. */
  share: number;
  override: Override | undefined;
  /** Absent when it follows the level. */
  degradeAbove: Signals | undefined;
  restoreBelow: Signals;
}

const overrideSchema = z.strictObject({ for: duration.optional() });
const UPKEEP_MS = 1000;

/** Degrades and restores features: by an operator's override, else the policy's list, else the signals. */
export class FeatureFlags {
  private readonly code: Map<string, FeatureOptions>;
  private readonly features = new Map<string, Feature>();
  private readonly overrides: Overrides;
  private readonly order = new Order();
  private readonly announced = new Set<string>();
  private forced = new Set<string>();
  private level: Level = 'normal';
  private halts: (() => void)[] = [];

  /** @param signalNames What thresholds may name: pass `HealthMonitor.signalNames`. */
  constructor(
    options: FeaturesOptions | undefined,
    private readonly events: SpillwayEvents,
    fleet: Fleet,
    private readonly clock: Clock = monotonicClock,
    private readonly signalNames = BUILT_IN_SIGNALS,
  ) {
    this.code = new Map(Object.entries(parseConfig(featuresSchema, options ?? {}, 'features')));
    this.overrides = new Overrides(fleet, events, clock, {
      has: (name) => this.features.has(name),
      changed: () => this.announce(),
    });
    for (const name of this.code.keys()) this.features.set(name, new Feature(name));
    this.configure({});
  }

  /** Makes a route's feature known. Call it before `configure` and `start`. */
  declare(name: string, priority: PriorityName = 'normal'): void {
    parseConfig(nameSchema, name, `feature ${quote(name)}`);
    const feature = this.features.get(name) ?? new Feature(name);
    feature.routePriority = PRIORITIES.find((one) => one === priority || one === feature.routePriority);
    this.features.set(name, feature);
  }

  /** Resolves when the stored overrides are read, or Redis is found to be away. It never rejects. */
  start(): Promise<void> {
    this.stop();
    const timer = setInterval(() => {
      this.announce();
      void this.catchUp();
    }, UPKEEP_MS).unref();
    this.halts = [
      () => clearInterval(timer),
      this.events.on('signals', (signals) => this.follow(signals)),
      this.events.on('level', ({ level }) => {
        this.level = level;
        this.follow();
      }),
    ];
    return this.catchUp();
  }

  stop(): void {
    for (const halt of this.halts.splice(0)) halt();
  }

  /** The steady answer: true from the moment it degrades until it has fully returned. */
  isDegraded(name: string): boolean {
    const feature = this.find(name);
    return this.pinned(name) ?? feature.cause !== undefined;
  }

  /** The answer for one request. While a feature returns, a growing share of calls get `false`. */
  servesLite(name: string): boolean {
    const feature = this.find(name);
    return this.pinned(name) ?? feature.servesLite();
  }

  /**
   * Keeps a feature degraded on every instance, and on this one at once. A bad name or duration throws.
   * The promise rejects if Redis is away, and may be ignored: the write is made when Redis is back.
   */
  degrade(name: string, options?: OverrideOptions): Promise<void> {
    return this.override(name, true, options);
  }

  /** Keeps a feature whole, in the same way as `degrade`. */
  restore(name: string, options?: OverrideOptions): Promise<void> {
    return this.override(name, false, options);
  }

  /** Drops a feature's override, in the same way as `degrade`. The feature may be one that a deploy has removed. */
  auto(name: string): Promise<void> {
    return this.overrides.set(this.overrides.get(name) ? name : this.find(name).name, undefined);
  }

  /** Throws the `ConfigError` that `configure` would, and changes nothing. */
  check(layer: FeatureLayer): void {
    this.resolve(layer);
  }

  /** Lays thresholds and a list of degraded features over the code's, in place of the last such layer. */
  configure(layer: FeatureLayer): void {
    for (const [feature, options] of this.resolve(layer)) feature.options = options;
    this.forced = new Set(layer.degrade);
    this.announce();
  }

  list(): FeatureStatus[] {
    return [...this.features.values()].map((feature) => {
      const { name, priority, restoreBelow } = feature;
      const pinned = this.pinned(name);
      const override = this.overrides.get(name);
      return {
        name,
        priority,
        degraded: this.isDegraded(name),
        cause: override ? 'override' : pinned ? 'policy' : feature.cause,
        share: pinned === undefined ? feature.share : Number(!pinned),
        override,
        degradeAbove: feature.options.degradeAbove,
        restoreBelow,
      };
    });
  }

  private async catchUp(): Promise<void> {
    if (this.features.size > 0) await this.overrides.catchUp();
  }

  private find(name: string): Feature {
    const feature = this.features.get(name);
    if (feature) return feature;
    const known = [...this.features.keys()].join(', ') || 'none';
    throw new ConfigError([], `${quote(name)} is not a feature; there are ${known}`);
  }

  private pinned(name: string): boolean | undefined {
    return this.overrides.get(name)?.degraded ?? (this.forced.has(name) || undefined);
  }

  private override(name: string, degraded: boolean, options: OverrideOptions = {}): Promise<void> {
    const forMs = parseConfig(overrideSchema, options).for;
    return this.overrides.set(this.find(name).name, { degraded, expiresAtMs: forMs && this.clock() + forMs });
  }

  private resolve(layer: FeatureLayer): [Feature, FeatureOptions][] {
    const { features = {}, degrade = [] } = parseConfig(featureLayerSchema, layer);
    const laid = new Map(Object.entries(features));
    for (const name of laid.keys()) locate(undefined, ['features', name], () => this.find(name));
    for (const [index, name] of degrade.entries())
      locate(undefined, ['degrade', index], () => this.find(name));
    return [...this.features].map(([name, feature]) => {
      const options = layOver(this.code.get(name), laid.get(name));
      checkFeature(name, options, this.signalNames);
      return [feature, options];
    });
  }

  /** Without `signals`, only the level has changed. */
  private follow(signals?: Signals): void {
    const nowMs = this.clock();
    const features = [...this.features.values()];
    for (const feature of features) {
      if (signals) feature.observeSignals(signals, this.level, nowMs);
      else feature.observeLevel(this.level, nowMs);
    }
    this.order.degrade(features, nowMs);
    if (signals) this.order.restore(features, nowMs);
    this.announce();
  }

  private announce(): void {
    for (const { name, degraded, cause = 'recovered' } of this.list()) {
      if (degraded === this.announced.has(name)) continue;
      if (degraded) this.announced.add(name);
      else this.announced.delete(name);
      this.events.emit('feature', { name, degraded, cause });
    }
  }
}
