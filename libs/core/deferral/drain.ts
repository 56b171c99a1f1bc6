import { messageOf } from '../config/config-error.js';
import type { SpillwayEvents } from '../events/spillway-events.js';
import type { LimitEngine } from '../limiter/engine.js';
import { RedisUnavailableError } from '../redis/redis-link.js';
import type { Endings } from './endings.js';
import type { DeferralHost } from './host.js';
import { Judge } from './judge.js';
import { isOpen, type Round, type RoundRequest } from './ledger/ledger.js';
import type { Sealer } from './sealer.js';
import type { QueueStore } from './store.js';

const AFTER_FAILURE_MS = 100;
const TRICKLE_MS = 100;
const SLOT_LOOK_MS = 1000;

export interface DrainParts {
  store: QueueStore;
  engine: LimitEngine;
  sealer: Sealer;
  endings: Endings;
  host: DeferralHost;
  events: SpillwayEvents;
  /** How many requests may stand released but not yet running. At 0 this instance only tidies up. */
  room: number;
  onBacklog: () => void;
}

/** Releases queued requests to the workers as their limits allow. Any number of instances may run it. */
export class Drain {
  private readonly judge: Judge;
  /** The last round's decisions. They have been charged, so they are kept until Redis has them. */
  private decided: Pick<RoundRequest, 'rulings' | 'unlock'> = { rulings: [], unlock: {} };
  private perLane = 2;
  private stopped = false;
  private nudged = false;
  private wake: (() => void) | undefined;
  private readonly loop: Promise<void>;

  constructor(private readonly parts: DrainParts) {
    const { engine, sealer, host } = parts;
    this.judge = new Judge(engine, sealer, host, (id, release) => void this.releaseAtEnd(id, release));
    this.loop = this.run();
  }

  /** Something has changed that may let a request go sooner. */
  nudge(): void {
    if (this.parts.host.overloaded()) return;
    this.nudged = true;
    this.wake?.();
  }

  async stop(): Promise<void> {
    this.stopped = true;
    this.wake?.();
    await this.loop;
  }

  private async run(): Promise<void> {
    while (!this.stopped) {
      this.nudged = false;
      const trickle = this.parts.room > 0 && this.parts.host.overloaded();
      const sleepMs = await this.round(trickle ? 1 : this.parts.room).catch((error: unknown) =>
        this.failed(error),
      );
      if (trickle) await this.sleep(Math.max(sleepMs, TRICKLE_MS));
      else if (sleepMs > 0 && !this.nudged) await this.sleep(sleepMs);
    }
    if (Object.keys(this.decided.unlock).length > 0) await this.round(0).catch(() => {});
  }

  private async round(room: number): Promise<number> {
    const { store, onBacklog } = this.parts;
    const request = { ...this.decided, room, perLane: this.perLane };
    const round = await store.inBackground((client) => store.ledger.round(client, request));
    this.decided = { rulings: [], unlock: {} };
    if (round.waiting) onBacklog();
    await Promise.all([
      ...round.promote.map((id) => this.promote(id)),
      ...round.litter.map((job) => this.discard(job)),
      this.judgeLanes(round.lanes),
    ]);
    return round.lanes.length > 0 ? 0 : round.sleepMs;
  }

  private async judgeLanes(lanes: Round['lanes']): Promise<void> {
    if (lanes.length === 0) return;
    const results = await Promise.all(lanes.map(({ lane, jobs }) => this.judge.rule(lane, jobs)));
    this.decided = {
      rulings: results.flatMap(({ rulings }) => rulings),
      unlock: Object.fromEntries(lanes.map(({ lane }, index) => [lane, results[index]!.waitMs])),
    };
    this.perLane = Math.max(2, ...results.map(({ rulings }) => 2 * rulings.length));
  }

  /** The ledger asks again each second until a worker has the request, so a failure here is no loss. */
  private async promote(id: string): Promise<void> {
    const { store } = this.parts;
    const promote = async () => {
      const promoted = await store.jobs
        .getBackend()
        .promote(id)
        .then(
          () => true,
          () => false,
        );
      return promoted || (await store.jobs.getJobState(id)) !== 'unknown';
    };
    if (!(await store.inBackground(promote).catch(() => true))) void store.insist({ id, step: 'lose' });
  }

  private async discard(job: Round['litter'][number]): Promise<void> {
    const { store, endings } = this.parts;
    endings.announce(job);
    await store.inBackground(() => store.jobs.remove(job.id)).catch(() => {});
  }

  private async releaseAtEnd(id: string, release: () => void): Promise<void> {
    const { store, endings } = this.parts;
    while (store.link.state !== 'closed') {
      await endings.wait(id, SLOT_LOOK_MS).ended;
      const look = store.inBackground((client) => store.ledger.step(client, { id, step: 'look' }));
      const record = await look.catch(() => undefined);
      if (record && !isOpen(record)) break;
    }
    release();
    this.nudge();
  }

  private failed(error: unknown): number {
    if (!(error instanceof RedisUnavailableError)) {
      this.parts.events.noticeOnce('error', `Draining the queue failed: ${messageOf(error)}`, 'drain');
    }
    return AFTER_FAILURE_MS;
  }

  private sleep(ms: number): Promise<void> {
    return new Promise((resolve) => {
      const timer = setTimeout(resolve, this.stopped ? 0 : ms);
      this.wake = () => {
        clearTimeout(timer);
        resolve();
      };
    });
  }
}
