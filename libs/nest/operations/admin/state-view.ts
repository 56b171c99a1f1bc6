import { RUNGS } from '../../../core/events/event-map.js';
import {
  fleetCallers,
  fleetEvents,
  fleetInstances,
  fleetTraffic,
  isSilent,
} from '../../../core/insight/fleet-summary.js';
import type { InstanceReport } from '../../../core/insight/report-board.js';
import { addTraffic, noTraffic, p95Ms, type Traffic } from '../../../core/insight/traffic-meter.js';
import { monotonicClock } from '../../../core/time/clock.js';
import type { LimitSummary } from '../../routes/route-table.js';
import type { Desk } from '../desk.js';
import { covers } from './caller-actions.js';
import { fileView, limitView, overrideView } from './policy-view.js';
import type { FeatureView, LiveLimitView, RouteView, StateView } from './views.js';

const OVERRIDES_SHOWN = 200;

function speedOf(traffic: Traffic): Pick<RouteView, 'perSecond' | 'p95Ms'> {
  const perSecond = Object.fromEntries(RUNGS.map((rung, index) => [rung, traffic.answers[index]]));
  return { perSecond: perSecond as RouteView['perSecond'], p95Ms: p95Ms(traffic) };
}

/** What is left of each `total` budget, by its tightest rule. */
async function headroomByBudget({ runtime }: Desk): Promise<Map<string, number>> {
  const headroom = new Map<string, number>();
  for (const { budget, remaining, limit } of await runtime.limiter.inspect('total', '')) {
    headroom.set(budget, Math.min(headroom.get(budget) ?? 1, remaining / limit));
  }
  return headroom;
}

function featureViews({ runtime, store }: Desk, reports: readonly InstanceReport[]): FeatureView[] {
  return runtime.features.list().map(({ name, priority, cause, degradeAbove, restoreBelow, override }) => ({
    name,
    priority,
    cause,
    degradeAbove,
    restoreBelow,
    degradedOn: reports.filter(({ degraded }) => degraded.includes(name)).length,
    override: override && {
      degraded: override.degraded,
      expiresAt: override.expiresAtMs && Math.round(override.expiresAtMs - monotonicClock() + store.now()),
    },
  }));
}

/** The whole fleet, now. */
export async function stateView(desk: Desk): Promise<StateView> {
  const { runtime, store, insight, policy } = desk;
  const [{ alone, reports, timeline }, headroom, queue] = await Promise.all([
    insight.read(),
    headroomByBudget(desk),
    runtime.deferral?.stats(),
  ]);
  const at = store.now();
  const reporting = reports.filter((report) => !isSilent(report, at));
  const traffic = fleetTraffic(reporting);
  const overall = [...traffic.values()].reduce((sum, one) => addTraffic(sum, one), noTraffic());
  const live = (limits: readonly LimitSummary[], hits: Traffic['hits']): LiveLimitView[] =>
    limits.map((limit) => ({
      hitsPerSecond: hits[limit.dimension] ?? 0,
      headroom: limit.dimension === 'total' ? headroom.get(limit.budget) : undefined,
      ...limitView(limit),
    }));
  const listed = new Map(runtime.routes.list().map((route) => [route.id, route]));
  const routes = Array.from(new Set([...listed.keys(), ...traffic.keys()]), (id): RouteView => {
    const { priority, rungs = [], limits = [] } = listed.get(id) ?? {};
    const own = traffic.get(id) ?? noTraffic();
    return {
      id,
      priority,
      rungs,
      ...speedOf(own),
      causes: own.causes,
      moduleHits: own.moduleHits,
      limits: live(limits, own.hits),
    };
  });
  const overrides = policy.overrides
    .toReversed()
    .sort((a, b) => Number(a.kind === 'ban') - Number(b.kind === 'ban'));
  return {
    at,
    namespace: runtime.fleet.namespace,
    answeredBy: runtime.fleet.instanceId,
    redis: runtime.fleet.link ? (alone ? 'down' : 'up') : 'none',
    instances: fleetInstances(reports, at),
    timeline,
    ...speedOf(overall),
    limits: live(runtime.routes.moduleLimits(), overall.moduleHits),
    routes,
    features: featureViews(desk, reporting),
    queue,
    callers: fleetCallers(reporting).map((caller) => ({
      ...caller,
      denied: covers(runtime.routes.lists.deny, caller),
    })),
    events: fleetEvents(reports),
    ...fileView(desk),
    overrides: overrides.slice(0, OVERRIDES_SHOWN).map((override) => overrideView(desk, override)),
    overridesLeftOut: Math.max(0, overrides.length - OVERRIDES_SHOWN),
  };
}
