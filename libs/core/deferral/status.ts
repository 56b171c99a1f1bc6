import { digest } from '../limiter/stored-key.js';
import { monotonicClock } from '../time/clock.js';
import type { Endings } from './endings.js';
import type { RecordView } from './ledger/ledger.js';
import type { Sealer } from './sealer.js';
import type { QueueStore } from './store.js';
import { openMessage, type StoredResponse } from './stored.js';

export type JobStatus =
  | { state: 'queued'; position: number; estimatedWaitMs: number; reason?: string }
  | { state: 'running' }
  | { state: 'done'; response: StoredResponse }
  | { state: 'expired' | 'cancelled' | 'interrupted'; reason?: string };

export class UnreadableError extends Error {
  override readonly name = 'UnreadableError';

  constructor() {
    super('This instance lacks the secret or the format version that the record was stored with');
  }
}

const LOOK_AGAIN_MS = 1000;
const MAX_WAITERS = 10_000;

export function isFinal({ state }: JobStatus): boolean {
  return state !== 'queued' && state !== 'running';
}

/** Redis sees only this, so reading Redis gives nobody a status URL. */
export function idOf(token: string): string {
  return `j${digest(token)}`;
}

/** Answers what has become of a request. Its methods reject while Redis is away. */
export class StatusDesk {
  private waiters = 0;
  private closing = false;

  constructor(
    private readonly store: QueueStore,
    private readonly sealer: Sealer,
    private readonly endings: Endings,
  ) {}

  /** Waits up to `waitMs` for a final state. Whoever has the token was given a 202, so this also arms. */
  async status(token: string, waitMs = 0): Promise<JobStatus | undefined> {
    const id = idOf(token);
    const until = monotonicClock() + (this.waiters < MAX_WAITERS ? waitMs : 0);
    this.waiters++;
    try {
      for (;;) {
        const leftMs = this.closing ? 0 : until - monotonicClock();
        const news = leftMs > 0 ? this.endings.wait(id, Math.min(leftMs, LOOK_AGAIN_MS)) : undefined;
        try {
          const status = await this.look(id);
          if (news === undefined || status === undefined || isFinal(status)) return status;
          await news.ended;
        } finally {
          news?.stop();
        }
      }
    } finally {
      this.waiters--;
    }
  }

  async cancel(token: string): Promise<JobStatus | undefined> {
    const id = idOf(token);
    const status = await this.callOff(id);
    if (status) this.endings.spread(id);
    return status;
  }

  read({ id, state, reason, position = 1, estimatedWaitMs = 0, result }: RecordView): JobStatus {
    switch (state) {
      case 'unarmed':
      case 'queued':
      case 'released':
        return { state: 'queued', position, estimatedWaitMs, reason };
      case 'running':
        return { state };
      case 'done': {
        const response = openMessage(this.sealer, 'result', id, result);
        if (response === undefined) throw new UnreadableError();
        return { state, response };
      }
      default:
        return { state, reason };
    }
  }

  /** Ends every wait, now and from now on. */
  hurry(): void {
    this.closing = true;
    this.endings.wakeAll();
  }

  private async look(id: string): Promise<JobStatus | undefined> {
    const { link, ledger, durability } = this.store;
    const stepped = await link.run((client) => ledger.step(client, { id, step: 'arm' }));
    if (stepped.outcome !== 'known') return undefined;
    // A replica that has not heard of this would run the request if it were promoted.
    const willNotRun = stepped.state === 'cancelled' || stepped.state === 'expired';
    return willNotRun && durability.replicating ? this.callOff(id) : this.read(stepped);
  }

  private async callOff(id: string): Promise<JobStatus | undefined> {
    const { store } = this;
    const stepped = await store.link.run((client) => store.stepDurably(client, { id, step: 'cancel' }));
    if (stepped === undefined) throw new Error('A replica has not confirmed that the request will not run');
    return stepped.outcome === 'known' ? this.read(stepped) : undefined;
  }
}
