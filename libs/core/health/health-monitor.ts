import { z } from 'zod';
import { ConfigError, parseConfig } from '../config/config-error.js';
import { callback, name } from '../config/fields.js';
import type { Level } from '../events/event-map.js';
import type { SpillwayEvents } from '../events/spillway-events.js';
import { type Clock, monotonicClock } from '../time/clock.js';
import { Gauge, type SignalReader } from './gauge.js';
import { LevelJudge } from './level.js';
import { BUILT_IN_SIGNALS, checkThreshold, DEFAULT_THRESHOLDS, type Signals } from './signals.js';
import { Traffic } from './traffic.js';
import { Vitals } from './vitals.js';

export const healthSchema = z.strictObject({
  /** The app's own signals. One with a built-in signal's name replaces it. */
  signals: z.record(name, callback<SignalReader>()).optional(),
  /** By signal, the values above which the level rises. An entry replaces the default; `{}` turns it off. */
  thresholds: z
    .record(name, z.strictObject({ strained: z.number().optional(), overloaded: z.number().optional() }))
    .optional(),
});
export type HealthOptions = z.input<typeof healthSchema>;

const SAMPLE_MS = 1000;
/** How late these ticks come is the event loop's delay. */
const TICK_MS = 250;

/** Samples this instance's health once a second, and publishes `signals` and `level`. */
export class HealthMonitor {
  /** The built-in signals and the app's own. */
  readonly signalNames: readonly string[];
  private readonly gauges: [string, Gauge][];
  private readonly judge: LevelJudge;
  private readonly traffic = new Traffic();
  private latest: Signals = {};
  private measured: Level = 'normal';
  private forced: Level | undefined;
  private halt: (() => void) | undefined;

  constructor(
    options: HealthOptions | undefined,
    private readonly events: SpillwayEvents,
    private readonly clock: Clock = monotonicClock,
  ) {
    // Loose, since the Nest module keeps its probes' options in the same object.
    const { signals = {}, thresholds = {} } = parseConfig(healthSchema.loose(), options ?? {}, 'health');
    this.signalNames = [...new Set([...BUILT_IN_SIGNALS, ...Object.keys(signals)])];
    for (const [signal, { strained, overloaded }] of Object.entries(thresholds)) {
      const path = ['health', 'thresholds', signal];
      for (const value of [strained, overloaded]) checkThreshold(path, signal, value ?? 0, this.signalNames);
      if ((strained ?? NaN) > (overloaded ?? NaN))
        throw new ConfigError(path, 'strained is above overloaded');
    }
    this.gauges = Object.entries(signals).map(([signal, reader]) => [
      signal,
      new Gauge(signal, reader, events),
    ]);
    this.judge = new LevelJudge({ ...DEFAULT_THRESHOLDS, ...thresholds });
  }

  get level(): Level {
    return this.forced ?? this.measured;
  }

  /** The latest sample. A signal that cannot be read is absent. */
  get signals(): Signals {
    return this.latest;
  }

  start(): void {
    if (this.halt) return;
    const vitals = new Vitals(this.events);
    const unsubscribe = this.events.on('request', (request) => this.traffic.record(request));
    let sampledAtMs = this.clock();
    let ticks = 0;
    const timer = setInterval(() => {
      const elapsedMs = this.clock() - sampledAtMs;
      ticks++;
      if (elapsedMs < SAMPLE_MS - TICK_MS / 2) return;
      sampledAtMs += elapsedMs;
      const eventLoop = Math.max(0, elapsedMs / ticks - TICK_MS);
      ticks = 0;
      this.publish({ ...vitals.sample(sampledAtMs, elapsedMs), eventLoop }, sampledAtMs);
    }, TICK_MS).unref();
    this.halt = () => {
      clearInterval(timer);
      unsubscribe();
    };
  }

  stop(): void {
    this.halt?.();
    this.halt = undefined;
  }

  /** For tests: pins the level, or with `undefined` returns to the measured one. */
  force(level: Level | undefined): void {
    const previous = this.level;
    this.forced = level;
    this.announce(previous);
  }

  private publish(vitals: Record<string, number | undefined>, nowMs: number): void {
    const own = Object.fromEntries(this.gauges.map(([signal, gauge]) => [signal, gauge.read(nowMs)]));
    const readings = Object.entries<number | undefined>({ ...vitals, ...this.traffic.sample(), ...own });
    this.latest = Object.fromEntries(
      readings.filter((entry): entry is [string, number] => entry[1] !== undefined),
    );
    const previous = this.level;
    this.measured = this.judge.judge(this.latest);
    this.announce(previous);
    this.events.emit('signals', this.latest);
  }

  private announce(previous: Level): void {
    if (this.level === previous) return;
    const cause = this.forced ? undefined : this.judge.cause(this.latest);
    this.events.emit('level', { level: this.level, previous, cause });
  }
}
