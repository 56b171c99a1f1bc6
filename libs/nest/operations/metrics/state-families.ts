import type { EventMap, Level } from '../../../core/events/event-map.js';
import type { SpillwayEvents } from '../../../core/events/spillway-events.js';
import type { QueueView } from '../admin/views.js';
import type { Desk } from '../desk.js';
import type { Family, Sample } from './family.js';

const LEVELS: Record<Level, number> = { normal: 0, strained: 1, overloaded: 2 };
const OVERRIDE_KINDS = ['limit', 'priority', 'ban', 'preset'] as const;

const gauge = (name: string, help: string, read: Family['read']): Family => ({
  name: `spillway_${name}`,
  type: 'gauge',
  help,
  read,
});
const one = (value: number | boolean | undefined): Sample[] =>
  value === undefined ? [] : [{ value: Number(value) }];
const each = (label: string, values: Iterable<readonly [string, number | boolean]>): Sample[] =>
  Array.from(values, ([key, value]) => ({ labels: { [label]: key }, value: Number(value) }));

function queueFamilies({ runtime }: Desk): Family[] {
  let reading: Promise<QueueView> | undefined;
  // One scrape reads all of these at once, so they share one question to Redis.
  const stats = () => (reading ??= runtime.deferral?.stats().finally(() => (reading = undefined)));
  const queueGauge = (name: string, help: string, pick: (queue: QueueView) => number | boolean) =>
    gauge(`queue_${name}`, help, async () => {
      const queue = await stats();
      return one(queue && queue.unavailable === undefined ? pick(queue) : undefined);
    });
  return [
    gauge('queue_available', '0 while the queue cannot take requests.', async () => {
      const queue = await stats();
      return one(queue && queue.unavailable === undefined);
    }),
    queueGauge('depth', 'Deferred requests waiting.', (queue) => queue.depth),
    queueGauge('running', 'Deferred requests running.', (queue) => queue.running),
    queueGauge('bytes', 'Size of the backlog.', (queue) => queue.bytes),
    queueGauge(
      'oldest_age_seconds',
      'How long the oldest deferred request has waited.',
      (queue) => queue.oldestAgeMs / 1000,
    ),
    queueGauge('paused', '1 while the queue is paused.', (queue) => queue.paused),
  ];
}

/** The metrics that say how things stand now. */
export function stateFamilies(desk: Desk): Family[] {
  const { runtime, policy, file } = desk;
  return [
    gauge('level', '0 normal, 1 strained, 2 overloaded.', () => one(LEVELS[runtime.health.level])),
    gauge('signal', "The health monitor's latest sample.", () =>
      each('signal', Object.entries(runtime.health.signals)),
    ),
    gauge('shedding', '1 while admission control is turning requests away.', () =>
      one(runtime.admission.shedding),
    ),
    gauge('feature_degraded', '1 while the feature is degraded.', () =>
      each(
        'feature',
        runtime.features.list().map(({ name, degraded }) => [name, degraded]),
      ),
    ),
    gauge('redis_up', '1 while Redis answers this connection.', () => each('role', runtime.redisUp)),
    gauge('policy_file_valid', '0 while the policy file has a bad edit.', () =>
      one(file && file.error === undefined),
    ),
    gauge('overrides', 'Overrides in force.', () =>
      each(
        'kind',
        OVERRIDE_KINDS.map((kind) => [
          kind,
          policy.overrides.filter((one) => one.kind === kind && !policy.dormant.has(one.id)).length,
        ]),
      ),
    ),
    ...queueFamilies(desk),
  ];
}

/** The counters of cache reads and jobs, and the function that stops them. */
export function countEvents(events: SpillwayEvents): { families: Family[]; stop: () => void } {
  const reads: Record<EventMap['cache']['tier'], number> = { local: 0, redis: 0, miss: 0 };
  const jobs = new Map<string, Sample>();
  const subscriptions = [
    events.on('cache', ({ tier }) => reads[tier]++),
    events.on('job', ({ route, state }) => {
      const key = `${state} ${route}`;
      jobs.set(key, { labels: { endpoint: route, state }, value: (jobs.get(key)?.value ?? 0) + 1 });
    }),
  ];
  return {
    families: [
      {
        name: 'spillway_cache_reads_total',
        type: 'counter',
        help: 'Cache reads, by where they ended.',
        read: () => each('tier', Object.entries(reads)),
      },
      {
        name: 'spillway_jobs_total',
        type: 'counter',
        help: 'Deferred requests that reached each state.',
        read: () => jobs.values(),
      },
    ],
    stop: () => subscriptions.forEach((unsubscribe) => unsubscribe()),
  };
}
