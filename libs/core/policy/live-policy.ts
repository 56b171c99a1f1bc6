import { hash } from 'node:crypto';
import { ConfigError, locate } from '../config/config-error.js';
import type { SpillwayEvents } from '../events/spillway-events.js';
import type { FeatureFlags } from '../features/feature-flags.js';
import { quote } from '../time/duration.js';
import type { PolicyLayer } from './layer.js';
import { describeChange, idOf, layersOf, type Change, type Override } from './override.js';
import type { Policy, Preset } from './policy-schema.js';

/** What enforces the layers. `check` and `apply` throw a `ConfigError` whose path points into the bad layer. */
export interface PolicyTarget {
  check(layers: PolicyLayer[]): void;
  apply(layers: PolicyLayer[]): void;
  /** The route that a person means by this spelling. */
  idOf(route: string): string | undefined;
}

const layerOf = ({ limits, routes, allow, deny }: Preset): PolicyLayer => ({ limits, routes, allow, deny });

/** Lays the file over the code, presets over the file, and operators' own overrides over those. */
export class LivePolicy {
  file: Policy = {};
  /** Oldest first, the dormant ones included. */
  overrides: readonly Override[] = [];
  /** Why each override that this deploy cannot enforce is left out, by id. */
  dormant = new Map<string, string>();
  /** Equal on instances that enforce the same thing, and empty while that is the code alone. */
  digest = '';

  constructor(
    private readonly target: PolicyTarget,
    private readonly features: Pick<FeatureFlags, 'check' | 'configure'>,
    private readonly events: SpillwayEvents,
  ) {}

  /** Checks every preset too: the middle of an incident is no time to find a mistake in one. */
  checkFile(file: Policy): void {
    this.target.check([layerOf(file)]);
    this.checkRoutesDiffer(file);
    this.features.check({ features: file.features, degrade: file.degrade });
    for (const [name, preset] of Object.entries(file.presets ?? {})) {
      locate(undefined, ['presets', name], () => {
        this.target.check([layerOf(file), layerOf(preset)]);
        this.checkRoutesDiffer(preset);
        this.features.check({ degrade: preset.degrade });
      });
    }
  }

  /** Throws a `ConfigError` unless the changes would work on top of what is in force. */
  checkChanges(changes: readonly Change[]): void {
    const replaced = new Set(changes.map(idOf));
    // Bans cannot clash with anything, and there may be thousands.
    const kept = this.overrides.filter(
      ({ id, kind }) => kind !== 'ban' && !this.dormant.has(id) && !replaced.has(id),
    );
    this.target.check(this.layers([...kept, ...changes]));
  }

  setFile(file: Policy): void {
    this.file = file;
    this.enforce();
  }

  setOverrides(overrides: readonly Override[]): void {
    const before = new Map(this.overrides.map((override) => [override.id, describeChange(override)]));
    const after = new Map(overrides.map((override) => [override.id, describeChange(override)]));
    this.overrides = overrides;
    this.enforce();
    const news = [
      ...[...after]
        .filter(([id, words]) => before.get(id) !== words && !this.dormant.has(id))
        .map(([, words]) => words),
      ...[...before].filter(([id]) => !after.has(id)).map(([, words]) => `Ended: ${words}`),
    ];
    if (news.length === 0) return;
    const more = news.length > 3 ? `; and ${news.length - 3} more` : '';
    this.events.emit('policy', { source: 'override', summary: news.slice(0, 3).join('; ') + more });
  }

  private checkRoutesDiffer({ routes = {} }: Preset): void {
    const spellings = new Map<string | undefined, string>();
    for (const route of Object.keys(routes)) {
      const id = this.target.idOf(route);
      const earlier = spellings.get(id);
      if (earlier) throw new ConfigError(['routes', route], `is the same route as ${quote(earlier)}`);
      spellings.set(id, route);
    }
  }

  private enforce(): void {
    this.dormant = new Map();
    try {
      this.apply(this.overrides);
    } catch (error) {
      if (!(error instanceof ConfigError)) throw error;
      this.apply(this.sift([], this.overrides));
    }
  }

  private apply(usable: readonly Override[]): void {
    const layers = this.layers(usable);
    const degrade = [this.file, ...this.presets(usable)].flatMap((source) => source.degrade ?? []);
    const features = { features: this.file.features, degrade };
    this.target.apply(layers);
    this.features.configure(features);
    const isBare = usable.length === 0 && Object.keys(this.file).length === 0;
    this.digest = isBare ? '' : hash('sha256', JSON.stringify([layers, features])).slice(0, 8);
  }

  /** Adds to `usable` the candidates that work. Halving finds a few bad ones among thousands in few checks. */
  private sift(usable: readonly Override[], candidates: readonly Override[]): readonly Override[] {
    if (candidates.length === 0) return usable;
    try {
      const all = [...usable, ...candidates];
      this.target.check(this.layers(all));
      return all;
    } catch (error) {
      if (!(error instanceof ConfigError)) throw error;
      const half = candidates.length >> 1;
      if (half > 0) return this.sift(this.sift(usable, candidates.slice(0, half)), candidates.slice(half));
      const bad = candidates[0]!;
      this.dormant.set(bad.id, error.message);
      this.events.noticeOnce('warn', `Not enforcing the override "${describeChange(bad)}": ${error.message}`);
      return usable;
    }
  }

  private layers(changes: readonly Change[]): PolicyLayer[] {
    return [...[this.file, ...this.presets(changes)].map(layerOf), ...layersOf(changes)];
  }

  private presets(changes: readonly Change[]): Preset[] {
    const presets = new Map(Object.entries(this.file.presets ?? {}));
    const names = new Set(changes.flatMap((change) => (change.kind === 'preset' ? change.preset : [])));
    return Array.from(names, (name) => {
      const preset = presets.get(name);
      if (preset) return preset;
      const known =
        presets.size > 0 ? `there are ${[...presets.keys()].join(', ')}` : 'the policy file has none';
      throw new ConfigError([], `${quote(name)} is not a preset; ${known}`);
    });
  }
}
