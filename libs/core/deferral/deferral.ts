import type { SpillwayEvents } from '../events/spillway-events.js';
import type { Check, Maybe, Meter, Reading } from '../limiter/check.js';
import type { LimitEngine } from '../limiter/engine.js';
import type { Fleet } from '../redis/fleet.js';
import type { RedisTarget } from '../redis/target.js';
import { orAfter } from '../time/or-after.js';
import { Backlog } from './backlog.js';
import { Drain } from './drain.js';
import { Endings } from './endings.js';
import type { DeferralHost } from './host.js';
import { Intake, type Admittance, type Deferrable, type Submission } from './intake.js';
import type { QueueStats } from './ledger/ledger.js';
import type { DeferralSettings } from './options.js';
import { Runs, type Run } from './runs.js';
import { Sealer } from './sealer.js';
import { idOf, StatusDesk, type JobStatus } from './status.js';
import { QueueStore } from './store.js';
import { ReplayWorker } from './worker.js';

/** What routes need of a queue. */
export interface Deferrer {
  defer(job: Deferrable): Promise<Admittance>;
  claim(submission: Submission): Promise<Admittance | { kind: 'claimed'; run: Run }>;
  /** A refusal for the first of `checks` whose budget queued requests are waiting for. Never rejects. */
  backlogFor<M extends Meter>(checks: readonly Check<M>[], deadlineMs: number): Maybe<Reading<M> | undefined>;
  status(token: string, waitMs?: number): Promise<JobStatus | undefined>;
  cancel(token: string): Promise<JobStatus | undefined>;
}

export interface DeferralParts {
  target: RedisTarget;
  secrets: readonly string[];
  settings: DeferralSettings;
  engine: LimitEngine;
  fleet: Fleet;
  events: SpillwayEvents;
  host: DeferralHost;
}

const BACKLOG_TOPIC = 'backlog';
const RECORDING_GRACE_MS = 1000;

/** Requests that run later: accepted into BullMQ, drained under their limits, and answered by a status URL. */
export class Deferral implements Deferrer {
  private readonly sealer: Sealer;
  private readonly endings: Endings;
  private readonly desk: StatusDesk;
  private readonly runs: Runs;
  private readonly intake: Intake;
  private drain: Drain | undefined;
  private worker: ReplayWorker | undefined;
  private readonly backlog: Backlog;

  static async open(parts: DeferralParts): Promise<Deferral> {
    const { target, fleet, settings, events } = parts;
    const store = new QueueStore(target, fleet.namespace, settings, events, await import('bullmq'));
    await store.link.contacted;
    return new Deferral(parts, store);
  }

  private constructor(
    private readonly parts: DeferralParts,
    private readonly store: QueueStore,
  ) {
    const { secrets, settings, fleet, events } = parts;
    this.backlog = new Backlog(store);
    this.sealer = new Sealer(secrets, fleet.namespace);
    this.endings = new Endings(fleet, events);
    this.desk = new StatusDesk(store, this.sealer, this.endings);
    this.runs = new Runs(store, this.sealer, settings.maxBodyBytes);
    this.intake = new Intake(store, this.sealer, this.desk, this.runs, settings);
    this.backlog.note();
    fleet.on(BACKLOG_TOPIC, () => {
      this.backlog.note();
      this.drain?.nudge();
    });
  }

  /** Begins to drain. The app must be able to answer by now. */
  async start(): Promise<void> {
    const { store, sealer, endings, runs } = this;
    const { role, concurrency } = this.parts.settings;
    const shared = { ...this.parts, store, sealer, endings, runs };
    const room = role === 'serve' ? 0 : 2 * concurrency;
    if (room > 0)
      this.worker = await ReplayWorker.start({
        ...shared,
        concurrency,
        onStarted: () => this.drain?.nudge(),
      });
    this.drain = new Drain({ ...shared, room, onBacklog: () => this.backlog.note() });
  }

  async defer(job: Deferrable): Promise<Admittance> {
    if (this.parts.settings.role === 'drain')
      return { kind: 'declined', why: 'this instance only drains the queue' };
    const admittance = await this.intake.defer(job);
    if (admittance.kind !== 'accepted' || admittance.repeat) return admittance;
    this.parts.events.emit('job', { id: idOf(admittance.token), route: job.route, state: 'queued' });
    this.backlog.note();
    if (admittance.status.state === 'queued' && admittance.status.position === 1) {
      this.drain?.nudge();
      this.parts.fleet.publish(BACKLOG_TOPIC);
    }
    return admittance;
  }

  claim(submission: Submission): ReturnType<Deferrer['claim']> {
    return this.intake.claim(submission);
  }

  backlogFor<M extends Meter>(
    checks: readonly Check<M>[],
    deadlineMs: number,
  ): Maybe<Reading<M> | undefined> {
    return this.backlog.refusalFor(checks, deadlineMs);
  }

  status(token: string, waitMs?: number): Promise<JobStatus | undefined> {
    return this.desk.status(token, waitMs);
  }

  cancel(token: string): Promise<JobStatus | undefined> {
    return this.desk.cancel(token).finally(() => this.backlog.forget());
  }

  /** Never rejects: `unavailable` says why the queue takes nothing now. */
  async stats(): Promise<QueueStats & { unavailable?: string }> {
    try {
      return { ...(await this.change({})), unavailable: this.store.durability.problem };
    } catch {
      return {
        depth: 0,
        running: 0,
        bytes: 0,
        oldestAgeMs: 0,
        paused: false,
        unavailable: 'its Redis is away',
      };
    }
  }

  /** Stops the whole fleet from starting queued requests. New ones are still accepted. */
  async pause(): Promise<void> {
    await this.change({ paused: true });
    this.backlog.forget();
  }

  async resume(): Promise<void> {
    await this.change({ paused: false });
    this.drain?.nudge();
  }

  /** Starts no more requests, and waits up to `maxMs` for those that have started. */
  async finish(maxMs: number): Promise<void> {
    this.desk.hurry();
    await orAfter(Promise.all([this.drain?.stop(), this.worker?.finish()]), maxMs);
  }

  async close(): Promise<void> {
    await this.finish(0);
    await orAfter(this.store.settled(), RECORDING_GRACE_MS);
    await Promise.all([
      this.store.close(),
      orAfter(Promise.resolve(this.worker?.close()), RECORDING_GRACE_MS),
    ]);
    this.endings.wakeAll();
  }

  private change(change: { paused?: boolean }): Promise<QueueStats> {
    return this.store.inBackground((client) => this.store.ledger.stats(client, change));
  }
}
