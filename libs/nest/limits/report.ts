import type { LimitEvent } from '../../core/events/event-map.js';
import type { SpillwayEvents } from '../../core/events/spillway-events.js';
import { labelOf } from '../callers/caller-key.js';
import { MODULE_OWNER } from './limit.js';
import type { RouteCheck, RouteReading } from './plan.js';
import type { Listing, Visit } from './visit.js';

const shown = (key: string, text: string) => (key.startsWith('#') ? labelOf(text) : text);

export function limitEvent(
  { routeId: route, addressKey: address }: Visit,
  { check, reason, retryAfterMs }: RouteReading,
): LimitEvent {
  const { meter, key, text } = check as RouteCheck;
  const { dimension, owner } = meter.limit;
  return {
    route,
    dimension,
    moduleLevel: owner === MODULE_OWNER,
    address,
    caller: key,
    label: shown(key, text),
    reason: reason!,
    retryAfterMs,
    shadow: meter.rule.shadow,
  };
}

export function reportDenial(events: SpillwayEvents, visit: Visit, { dimension, key, text }: Listing): void {
  events.emit('denied', {
    route: visit.routeId,
    dimension,
    address: visit.addressKey,
    caller: key,
    label: shown(key, text),
  });
}

/** Emits a `limit` event for each check that had no room. */
export function reportLimits(events: SpillwayEvents, visit: Visit, readings: readonly RouteReading[]): void {
  for (const reading of readings) {
    if (reading.reason !== undefined && reading.check.cost > 0)
      events.emit('limit', limitEvent(visit, reading));
  }
}
