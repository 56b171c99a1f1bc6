import { hostname } from 'node:os';
import { messageOf } from '../../core/config/config-error.js';
import { Insight } from '../../core/insight/insight.js';
import { AuditTrail } from '../../core/policy/audit-trail.js';
import { LivePolicy } from '../../core/policy/live-policy.js';
import { OverrideBook } from '../../core/policy/override-book.js';
import type { PolicyFile } from '../../core/policy/policy-file.js';
import { MemoryStore } from '../../core/policy/store/memory-store.js';
import { RedisStore } from '../../core/policy/store/redis-store.js';
import { ignoreOutage, type Store } from '../../core/policy/store/store.js';
import { untilNextSecondMs } from '../../core/time/clock.js';
import type { SpillwayRuntime } from '../runtime.js';
import type { Desk } from './desk.js';

const SYNC_CLOCK_EVERY_BEATS = 60;

type Stop = () => unknown;

function watchInstance(
  runtime: SpillwayRuntime,
  store: Store,
  policy: LivePolicy,
  file: PolicyFile | undefined,
) {
  const withRungs = new Set(runtime.routes.list().flatMap(({ id, rungs }) => (rungs.length > 0 ? id : [])));
  const host = hostname();
  return new Insight({
    store,
    events: runtime.events,
    refuses: (route) => !withRungs.has(route),
    describe: () => ({
      id: runtime.fleet.instanceId,
      host,
      pid: process.pid,
      level: runtime.health.level,
      signals: runtime.health.signals,
      shedding: runtime.admission.shedding,
      redis: Object.fromEntries(runtime.redisUp),
      degraded: runtime.features.list().flatMap(({ name, degraded }) => (degraded ? name : [])),
      policyDigest: policy.digest,
      policyError: file?.error,
    }),
  });
}

/** Reports and catches up now, and then as each second begins, so that all instances count the same seconds. */
function beat({ runtime, store, book, insight }: Desk): Stop {
  let beats = 0;
  let timer: NodeJS.Timeout;
  const next = () => {
    timer = setTimeout(next, untilNextSecondMs(store.now())).unref();
    const synced = ++beats % SYNC_CLOCK_EVERY_BEATS === 0 && store.syncClock().catch(ignoreOutage);
    Promise.all([insight.tick(), book.follow(), synced]).catch((error: unknown) =>
      runtime.events.noticeOnce('error', `Keeping up with the fleet failed: ${messageOf(error)}`),
    );
  };
  next();
  return () => clearTimeout(timer);
}

async function start(runtime: SpillwayRuntime, stops: Stop[]): Promise<void> {
  const { options, events, fleet } = runtime;
  const store = fleet.link ? new RedisStore(fleet.link, fleet.namespace, events) : new MemoryStore();
  const syncClock = () => store.syncClock().catch(ignoreOutage);
  stops.push(events.on('redis', ({ role, up }) => role === 'fleet' && up && syncClock()));
  await syncClock();

  const policy = new LivePolicy(runtime.routes, runtime.features, events);
  let file: PolicyFile | undefined;
  if (options.policyFile !== undefined) {
    const { PolicyFile } = await import('../../core/policy/policy-file.js');
    file = new PolicyFile(options.policyFile, policy, events);
    await file.start();
    stops.push(() => file?.stop());
  }
  const audit = new AuditTrail(store, events);
  const book = new OverrideBook({ store, fleet, events, audit, onChange: (all) => policy.setOverrides(all) });
  await book.follow();
  const insight = watchInstance(runtime, store, policy, file);
  stops.push(() => insight.stop());
  const desk: Desk = { runtime, store, policy, file, book, audit, insight };

  const { token } = options.admin;
  if (token !== undefined || options.metrics.registry !== undefined) {
    const metrics = await (await import('./metrics/metrics.js')).startMetrics(desk);
    stops.push(() => metrics.stop());
    if (token !== undefined)
      stops.push((await import('./endpoints.js')).mountEndpoints(desk, token, metrics.registry));
  }
  stops.push(beat(desk));
}

/** Starts the live policy, this instance's reports and, as configured, the metrics, admin API and dashboard. */
export async function startOperations(runtime: SpillwayRuntime): Promise<{ stop(): Promise<void> }> {
  const stops: Stop[] = [];
  const stop = async () => {
    for (const stopOne of stops.splice(0).reverse()) await stopOne();
  };
  try {
    await start(runtime, stops);
  } catch (error) {
    await stop();
    throw error;
  }
  return { stop };
}
