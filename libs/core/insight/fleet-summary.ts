import type { AffectedCaller } from './affected-callers.js';
import type { RecentEvent } from './recent-events.js';
import type { InstanceReport } from './report-board.js';
import { addTraffic, noTraffic, type Traffic } from './traffic-meter.js';

const SILENT_AFTER_MS = 5000;
const CALLERS_SHOWN = 25;
const EVENTS_SHOWN = 50;
/** The same words from several instances within this time are one event. */
const SAME_EVENT_MS = 3000;
/** One early retry can be a second tab. Several are a client that ignores `Retry-After`. */
const EARLY_RETRIES_TO_MARK = 3;

export interface FleetInstance extends Omit<InstanceReport, 'v' | 'traffic' | 'callers' | 'events'> {
  /** It has stopped reporting, so its numbers are old and left out of the fleet's. */
  silent: boolean;
  perSecond: number;
}

export interface FleetCaller extends AffectedCaller {
  retriesEarly: boolean;
}

export interface FleetEvent extends RecentEvent {
  instances: string[];
}

export const isSilent = (report: InstanceReport, now: number) => now - report.at > SILENT_AFTER_MS;

export function fleetInstances(reports: readonly InstanceReport[], now: number): FleetInstance[] {
  return reports
    .map((report) => {
      const { v: _v, callers: _callers, events: _events, traffic, ...instance } = report;
      const perSecond = Object.values(traffic)
        .flatMap(({ answers }) => answers)
        .reduce((sum, rate) => sum + rate, 0);
      return { ...instance, perSecond, silent: isSilent(report, now) };
    })
    .sort((a, b) => a.host.localeCompare(b.host) || a.startedAt - b.startedAt);
}

export function fleetTraffic(reports: readonly InstanceReport[]): Map<string, Traffic> {
  const routes = new Map<string, Traffic>();
  for (const [route, traffic] of reports.flatMap((report) => Object.entries(report.traffic))) {
    routes.set(route, addTraffic(routes.get(route) ?? noTraffic(), traffic));
  }
  return routes;
}

export function fleetCallers(reports: readonly InstanceReport[]): FleetCaller[] {
  const callers = new Map<string, AffectedCaller>();
  for (const one of reports.flatMap((report) => report.callers)) {
    const key = `${one.dimension} ${one.caller}`;
    const other = callers.get(key);
    callers.set(key, {
      ...(other && other.lastAt > one.lastAt ? other : one),
      hits: one.hits + (other?.hits ?? 0),
      earlyRetries: one.earlyRetries + (other?.earlyRetries ?? 0),
      weight: one.weight + (other?.weight ?? 0),
    });
  }
  return [...callers.values()]
    .sort((a, b) => b.weight - a.weight)
    .slice(0, CALLERS_SHOWN)
    .map((caller) => ({ ...caller, retriesEarly: caller.earlyRetries >= EARLY_RETRIES_TO_MARK }));
}

export function fleetEvents(reports: readonly InstanceReport[]): FleetEvent[] {
  const all = reports.flatMap(({ id, events }) => events.map((event) => ({ id, event })));
  const merged: FleetEvent[] = [];
  for (const { id, event } of all.sort((a, b) => b.event.at - a.event.at)) {
    const same = merged.find(
      ({ message, at, instances }) =>
        message === event.message && at - event.at < SAME_EVENT_MS && !instances.includes(id),
    );
    if (same) same.instances.push(id);
    else if (merged.length < EVENTS_SHOWN) merged.push({ ...event, instances: [id] });
  }
  return merged;
}
