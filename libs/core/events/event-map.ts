export type Level = 'normal' | 'strained' | 'overloaded';

/** Most important first. */
export const PRIORITIES = ['critical', 'high', 'normal', 'low'] as const;
export type PriorityName = (typeof PRIORITIES)[number];

/** Which answer a request got. A fresh cache hit that nothing forced counts as `live`. */
export const RUNGS = ['live', 'cached', 'stale', 'lite', 'deferred', 'refused'] as const;
export type Rung = (typeof RUNGS)[number];

/** Why a limit did not admit a request. */
export type LimitReason =
  /** The budget is used up. */
  | 'limit'
  | 'lockout'
  /** The cost is more than the budget can ever hold. */
  | 'cost'
  /** Deferred requests are waiting for this budget, and go first. */
  | 'backlog'
  /** This instance's share, cut down while it is unwell, is used up. */
  | 'shrunk'
  /** Redis is away, and this instance's share is used up or the rule says to refuse. */
  | 'outage';

export type RedisRole = 'limiter' | 'cache' | 'queue' | 'fleet';

export type JobState = 'queued' | 'running' | 'done' | 'expired' | 'cancelled' | 'interrupted';

export interface RequestEvent {
  /** The route's pattern, such as `GET /products/:id`, or `unmatched`. Never a path. */
  route: string;
  priority: PriorityName;
  /** 499 when the client left before the answer. */
  status: number;
  rung: Rung;
  /** What kept the request from running as usual. */
  cause: LimitReason | 'overload' | 'denied' | 'feature' | 'error' | 'timeout' | undefined;
  /** From its arrival at the gate to the end of its answer. */
  durationMs: number;
  /** A stream, a long poll or an upload, whose duration says nothing about health. */
  streamed: boolean;
  /** A deferred request that the worker ran. */
  replay: boolean;
}

export interface LimitEvent {
  route: string;
  dimension: string;
  /** One of the module's `limits`, not the route's own. */
  moduleLevel: boolean;
  /** Where the request came from. */
  address: string | undefined;
  /** The key that the caller is counted under: an address, or a digest of any other value. */
  caller: string;
  /** The caller for people to read. Long values are cut, since they may be secrets. */
  label: string;
  reason: LimitReason;
  retryAfterMs: number | undefined;
  /** The rule only reports: the request went on. */
  shadow: boolean;
}

/** A request from a caller who is on a `deny` list, or banned. */
export type DeniedEvent = Pick<LimitEvent, 'route' | 'dimension' | 'address' | 'caller' | 'label'>;

export interface EventMap {
  /** Every sample of the health monitor, by signal name. */
  signals: Readonly<Record<string, number>>;
  /** `cause` names the signals that hold the level up. */
  level: { level: Level; previous: Level; cause?: string };
  feature: { name: string; degraded: boolean; cause: string };
  redis: { role: RedisRole; up: boolean; reason?: string };
  policy: { source: 'file' | 'override'; summary: string };
  /** `id` is not the secret in the status URL, and is safe to log. */
  job: { id: string; route: string; state: JobState };
  request: RequestEvent;
  limit: LimitEvent;
  denied: DeniedEvent;
  /** Where a cache read found its answer. */
  cache: { tier: 'local' | 'redis' | 'miss' };
  /** Something that the app's owner should know. The Nest module logs these. */
  notice: { severity: 'log' | 'warn' | 'error'; message: string };
}
