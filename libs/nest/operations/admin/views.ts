// What the admin API answers. The dashboard is compiled against these types.
import type { PriorityName, Rung } from '../../../core/events/event-map.js';
import type { FleetCaller, FleetEvent, FleetInstance } from '../../../core/insight/fleet-summary.js';
import type { TimelineView } from '../../../core/insight/timeline.js';
import type { Override } from '../../../core/policy/override.js';
import type { BudgetState } from '../../limits/budget-state.js';

export type { Outlook } from '../../../core/insight/outlook.js';
export type { AuditEntry } from '../../../core/policy/audit-trail.js';
export type { FleetInstance, PriorityName, Rung };

export type OverrideView = Override & {
  summary: string;
  /** Why this deploy does not enforce it. */
  dormant?: string;
};

export interface LimitView {
  dimension: string;
  /** Absent when a function of the request picks the rule. */
  rules?: { rate: string; algorithm: string; shadow: boolean }[];
}

export interface PolicyView {
  file?: { path: string; error?: string };
  /** Across all routes. */
  limits: LimitView[];
  routes: { id: string; priority: PriorityName; rungs: string[]; limits: LimitView[] }[];
  presets: { name: string; active: boolean; changes: object }[];
  overrides: OverrideView[];
}

export interface LiveLimitView extends LimitView {
  hitsPerSecond: number;
  /** For `total`: the part of the tightest rule's budget that is left, from 0 to 1. */
  headroom?: number;
}

export interface RouteView {
  id: string;
  /** Absent for `unmatched`, and for a route that only other instances have. */
  priority?: PriorityName;
  rungs: string[];
  perSecond: Record<Rung, number>;
  /** Why requests did not run as usual, per second: `limit`, `overload`, `denied` and so on. */
  causes: Record<string, number>;
  /** Hits per second on the limits across all routes, by dimension. */
  moduleHits: Record<string, number>;
  p95Ms?: number;
  limits: LiveLimitView[];
}

export interface FeatureView {
  name: string;
  priority: PriorityName;
  /** How many of the reporting instances have it degraded. */
  degradedOn: number;
  /** As the answering instance sees it. */
  cause?: string;
  degradeAbove?: Readonly<Record<string, number>>;
  restoreBelow?: Readonly<Record<string, number>>;
  override?: { degraded: boolean; expiresAt?: number };
}

export interface QueueView {
  depth: number;
  running: number;
  bytes: number;
  oldestAgeMs: number;
  paused: boolean;
  unavailable?: string;
}

export interface AffectedCallerView extends FleetCaller {
  /** A ban or a deny list covers it. */
  denied: boolean;
}

export interface StateView extends Pick<PolicyView, 'file' | 'presets'> {
  /** Every time in the API is in milliseconds since the epoch, on Redis's clock if there is one. */
  at: number;
  namespace: string;
  answeredBy: string;
  /** Unless it is `up`, this is the answering instance's state alone. */
  redis: 'up' | 'down' | 'none';
  instances: FleetInstance[];
  timeline: TimelineView;
  perSecond: Record<Rung, number>;
  p95Ms?: number;
  limits: LiveLimitView[];
  routes: RouteView[];
  features: FeatureView[];
  queue?: QueueView;
  callers: AffectedCallerView[];
  /** The newest, with bans last. The policy lists them all. */
  overrides: OverrideView[];
  overridesLeftOut: number;
  events: FleetEvent[];
}

export interface CallerView {
  dimension: string;
  /** The key that it is counted under: an address, or a digest of any other value. */
  caller: string;
  label: string;
  budgets: BudgetState[];
  /** Whether an `allow` or `deny` list covers it: the code's, the file's, a preset's or the bans. */
  allowed: boolean;
  denied: boolean;
  /** The ban on exactly this caller. */
  ban?: OverrideView;
}
