import { setTimeout as sleep } from 'node:timers/promises';
import type { Queue } from 'bullmq';
import type { SpillwayEvents } from '../events/spillway-events.js';
import { RedisLink } from '../redis/redis-link.js';
import type { RedisClient, RedisTarget } from '../redis/target.js';
import { Durability, WAIT_MS } from './ledger/durability.js';
import { Ledger, type Step, type Stepped } from './ledger/ledger.js';
import type { DeferralSettings } from './options.js';

export const QUEUE_NAME = 'requests';
/** BullMQ never starts a job by itself: the drain promotes it. This only clears one that the ledger has lost. */
export const PARKED_MS = 3_600_000;

export interface JobData {
  /** Base64. */
  sealed: string;
}

/** For work that no request waits for. */
const BACKGROUND_DEADLINE_MS = 2000;
const RETRY_MS = 100;
const MAX_RETRY_MS = 600_000;
const MAX_RETRYING = 10_000;
const UNCONFIRMED =
  `A replica of the queue's Redis did not confirm a write within ${WAIT_MS} ms. While that lasts, @Defer refuses ` +
  'and queued requests do not start. To leave out a replica that is always this slow, set defer.waitForReplicas.';

/** The queue's Redis: BullMQ's queue and our ledger, on one connection so that one `WAIT` covers both. */
export class QueueStore {
  readonly link: RedisLink;
  readonly ledger: Ledger;
  readonly durability: Durability;
  private queue: Queue<JobData> | undefined;
  private retrying = 0;
  private readonly unsettled = new Set<Promise<unknown>>();

  constructor(
    readonly target: RedisTarget,
    namespace: string,
    settings: DeferralSettings,
    private readonly events: SpillwayEvents,
    readonly bullmq: typeof import('bullmq'),
  ) {
    this.ledger = new Ledger(`spillway:${namespace}:{${namespace}:queue1}`);
    this.durability = new Durability(this.ledger.key, settings);
    const probe = (client: RedisClient) => this.probe(client);
    this.link = new RedisLink({ target, role: 'queue', deadlineMs: settings.deadline, events, probe });
  }

  /** Exists from the first time that the link is up. */
  get jobs(): Queue<JobData> {
    return this.queue!;
  }

  inBackground<T>(send: (client: RedisClient) => Promise<T>): Promise<T> {
    return this.link.run(send, BACKGROUND_DEADLINE_MS);
  }

  /** Resolves to whether the replicas, if there are any, have all that was written on `client`. */
  async confirm(client: RedisClient): Promise<boolean> {
    const confirmed = await this.durability.confirm(client);
    if (!confirmed) this.events.noticeOnce('warn', UNCONFIRMED);
    return confirmed;
  }

  /** Takes a step, and resolves to nothing unless the replicas have confirmed it. */
  async stepDurably(client: RedisClient, step: Step, result?: Buffer): Promise<Stepped | undefined> {
    const stepped = await this.ledger.step(client, step, result);
    return (await this.confirm(client)) ? stepped : undefined;
  }

  /** Repeats a step until Redis has it. Resolves to nothing if it gave up, or the store closed. */
  insist(step: Step, result?: Buffer): Promise<Stepped | undefined> {
    const stepped = this.repeat(step, result).finally(() => this.unsettled.delete(stepped));
    this.unsettled.add(stepped);
    return stepped;
  }

  /** Resolves when Redis has every step that is being insisted on now. */
  async settled(): Promise<void> {
    await Promise.all(this.unsettled);
  }

  async close(): Promise<void> {
    await this.link.close();
    await this.queue?.close();
  }

  private async repeat(step: Step, result?: Buffer): Promise<Stepped | undefined> {
    const attempt = () =>
      this.inBackground((client) => this.stepDurably(client, step, result)).catch(() => undefined);
    let stepped = await attempt();
    if (stepped || this.retrying >= MAX_RETRYING) return stepped;
    this.retrying++;
    for (
      let waitedMs = 0;
      !stepped && waitedMs < MAX_RETRY_MS && this.link.state !== 'closed';
      waitedMs += RETRY_MS
    ) {
      await sleep(RETRY_MS);
      stepped = await attempt();
    }
    this.retrying--;
    return stepped;
  }

  private async probe(client: RedisClient): Promise<void> {
    await this.durability.inspect(client);
    const { problem } = this.durability;
    if (problem) {
      const advice =
        'Run it with `--appendonly yes --maxmemory-policy noeviction`, or risk losing requests with defer.acceptVolatileRedis.';
      this.events.noticeOnce(
        'error',
        `@Defer refuses instead of answering 202, because ${problem}. ${advice}`,
      );
    }
    if (this.queue) return;

    // A queue whose first command fails never recovers, so it is kept only once it is ready.
    const queue = new this.bullmq.Queue<JobData>(QUEUE_NAME, {
      connection: client,
      prefix: this.ledger.prefix,
      skipWaitingForReady: true,
      skipVersionCheck: true,
      streams: { events: { maxLen: 100 } },
    });
    queue.on('error', () => {});
    try {
      await queue.waitUntilReady();
      this.queue = queue;
    } catch (error) {
      await queue.close();
      throw error;
    }
  }
}
