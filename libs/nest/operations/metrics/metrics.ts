import type { Registry } from 'prom-client';
import type { Desk } from '../desk.js';
import { joinRegistry } from './join-registry.js';
import { countEvents, stateFamilies } from './state-families.js';
import { trafficFamilies } from './traffic-families.js';

/** Puts Spillway's metrics in the app's registry, or else in one of their own. */
export async function startMetrics(desk: Desk): Promise<{ registry: Registry; stop(): void }> {
  const { runtime, insight } = desk;
  const registry =
    (runtime.options.metrics.registry as Registry | undefined) ??
    new (await import('prom-client')).Registry();
  // A counter that starts at 0 lets rate() see its first hits.
  for (const route of runtime.routes.list()) {
    for (const { dimension } of [...runtime.routes.moduleLimits(), ...route.limits]) {
      insight.tally.of(route.id).hitsOf(dimension);
    }
  }
  const counters = countEvents(runtime.events);
  const leave = joinRegistry(registry, [
    ...trafficFamilies(insight.tally),
    ...stateFamilies(desk),
    ...counters.families,
  ]);
  return {
    registry,
    stop() {
      leave();
      counters.stop();
    },
  };
}
