import type { LimitEvent } from '../../core/events/event-map.js';
import type { SpillwayEvents } from '../../core/events/spillway-events.js';
import { labelOf } from '../callers/caller-key.js';
import type { RouteCheck, RouteReading } from './plan.js';

export function limitEvent(route: string, { check, reason, retryAfterMs }: RouteReading): LimitEvent {
  const { meter, key, text } = check as RouteCheck;
  const { dimension } = meter.limit;
  const label = key.startsWith('#') ? labelOf(text) : text;
  return { route, dimension, caller: key, label, reason: reason!, retryAfterMs, shadow: meter.rule.shadow };
}

/** Emits a `limit` event for each check that had no room. */
export function reportLimits(events: SpillwayEvents, route: string, readings: readonly RouteReading[]): void {
  for (const reading of readings) {
    if (reading.reason !== undefined && reading.check.cost > 0)
      events.emit('limit', limitEvent(route, reading));
  }
}
