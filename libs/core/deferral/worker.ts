import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Job, Worker } from 'bullmq';
import { messageOf } from '../config/config-error.js';
import type { SpillwayEvents } from '../events/spillway-events.js';
import { openClient, type RedisClient } from '../redis/target.js';
import type { Endings } from './endings.js';
import type { DeferralHost } from './host.js';
import { isOpen } from './ledger/ledger.js';
import type { Runs } from './runs.js';
import type { Sealer } from './sealer.js';
import { PARKED_MS, QUEUE_NAME, type JobData, type QueueStore } from './store.js';
import { openMessage, type StoredRequest } from './stored.js';

export interface WorkerParts {
  store: QueueStore;
  sealer: Sealer;
  runs: Runs;
  endings: Endings;
  host: DeferralHost;
  events: SpillwayEvents;
  concurrency: number;
  onStarted: () => void;
}

const RETRY_MS = 250;

/** BullMQ pauses after a lost connection, but after an error such as OOM or NOREPLICAS it asks again at once. */
const pausingOnErrors = (Base: typeof Worker<JobData>) =>
  class extends Base {
    protected override moveToActive(token: string, name?: string) {
      return super.moveToActive(token, name).catch(async (error: unknown) => {
        await sleep(RETRY_MS);
        throw error;
      });
    }
  };

/** Runs released requests. BullMQ may deliver a job twice; only the ledger says whether it runs. */
export class ReplayWorker {
  private readonly worker: Worker<JobData>;
  private readonly active = new Set<Promise<unknown>>();
  private stopping = false;

  static async start(parts: WorkerParts): Promise<ReplayWorker> {
    return new ReplayWorker(parts, await openClient(parts.store.target, 'patient'));
  }

  private constructor(
    private readonly parts: WorkerParts,
    private readonly client: RedisClient,
  ) {
    const { store, concurrency } = parts;
    // The store's link reports outages, and both of these outlive them.
    client.on('error', () => {});
    this.worker = new (pausingOnErrors(store.bullmq.Worker))(
      QUEUE_NAME,
      (job, lock) => this.track(this.process(job, lock)),
      {
        connection: client,
        prefix: store.ledger.prefix,
        concurrency,
        skipVersionCheck: true,
        lockDuration: 8000,
        stalledInterval: 2000,
        maxStalledCount: 1000,
        runRetryDelay: RETRY_MS,
        drainDelay: 1,
      },
    );
    this.worker.on('error', () => {});
  }

  /** Takes no more requests, and resolves when those that have started are done. */
  async finish(): Promise<void> {
    this.stopping = true;
    await this.worker.pause(true);
    await Promise.allSettled(this.active);
  }

  async close(): Promise<void> {
    // During an outage BullMQ waits to reconnect its own connection, and takes its closing as the moment to.
    void this.worker.getBackend().blockingClient?.then(
      (blocking) => {
        blocking.on('error', () => {});
        blocking.on('connecting', () => blocking.disconnect());
      },
      () => {},
    );
    // Jobs whose end BullMQ has not recorded come back as stalled, and the ledger then turns them away.
    const closed = this.worker.close(true).catch(() => {});
    this.client.disconnect();
    await closed;
  }

  private track(work: Promise<void>): Promise<void> {
    this.active.add(work);
    return work.finally(() => this.active.delete(work));
  }

  private async process(job: Job<JobData>, lock: string | undefined): Promise<void> {
    const { store, sealer, host } = this.parts;
    const id = job.id!;
    const sealed = Buffer.from(job.data.sealed ?? '', 'base64');
    const request = openMessage(sealer, 'request', id, sealed);
    const damaged = request === undefined && sealer.keyOf(sealed) !== undefined;
    const runnable = request !== undefined && host.hasRoute(job.name) && !this.stopping;
    const runner = randomUUID();
    const claim = await store.insist({ id, step: runnable ? 'run' : damaged ? 'lose' : 'look', runner });
    if (request && claim?.outcome === 'yours') return this.run(id, job.name, runner, request);

    if (claim !== undefined && !isOpen(claim)) return;
    // Parked again until the drain promotes it, perhaps to another worker. If that fails, it comes back as
    // stalled; any other error from here would make BullMQ delete it.
    await job.moveToDelayed(Date.now() + PARKED_MS, lock).catch(() => {});
    throw new store.bullmq.DelayedError();
  }

  private async run(id: string, route: string, runner: string, request: StoredRequest): Promise<void> {
    const { runs, host, events, endings, onStarted } = this.parts;
    const run = runs.keep(id, runner);
    events.emit('job', { id, route, state: 'running' });
    onStarted();
    try {
      await run.finish(await host.replay(request));
      endings.announce({ id, route, state: 'done' });
    } catch (error) {
      await run.interrupt(`It gave no answer (${messageOf(error)}). It may have taken effect.`);
    }
  }
}
