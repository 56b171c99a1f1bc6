import { Inject, Injectable } from '@nestjs/common';
import { SpillwayRuntime } from '../runtime.js';
import { componentsOf, type IndicatorResult } from './components.js';

/** Spillway's own state, for an app that has a Terminus check of its own. It is never `down`. */
@Injectable()
export class SpillwayHealthIndicator {
  constructor(@Inject(SpillwayRuntime) private readonly runtime: SpillwayRuntime) {}

  /** The load, Redis and the features: `health.check([() => spillway.check()])`. */
  async check(): Promise<IndicatorResult> {
    const { HealthIndicatorService } = await import('@nestjs/terminus');
    // Terminus 11 has no `degraded` status, and would drop a result that had it.
    return componentsOf(
      this.runtime,
      false,
      'degraded' in new HealthIndicatorService().check('') ? 'degraded' : 'up',
    );
  }
}
