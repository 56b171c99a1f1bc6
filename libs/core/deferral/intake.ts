import { setTimeout as sleep } from 'node:timers/promises';
import type { Check, Reading } from '../limiter/check.js';
import { digest } from '../limiter/stored-key.js';
import type { RedisClient } from '../redis/target.js';
import { monotonicClock } from '../time/clock.js';
import { enforced, laneLimit, laneOf, retryMsOf } from './lanes.js';
import type { Opened, Opening, RecordView } from './ledger/ledger.js';
import type { DeferralSettings } from './options.js';
import { takeRandomBytes } from './random-bytes.js';
import type { Run, Runs } from './runs.js';
import type { Sealer } from './sealer.js';
import { idOf, type JobStatus, type StatusDesk } from './status.js';
import { PARKED_MS, type QueueStore } from './store.js';
import { openMessage, sealMessage, TICKET_VERSION, type StoredRequest, type Ticket } from './stored.js';

/** A request to a route that can defer. */
export interface Submission {
  route: string;
  /** Whose share of the queue it takes, and whose idempotency keys it has. */
  caller: string;
  idempotent: boolean;
  idempotency?: { key: string; fingerprint: string };
}

export interface Deferrable extends Submission {
  request: StoredRequest;
  /** The limits that it has yet to pass. */
  owed: readonly Check[];
  /** The one among them that stopped it, unless overload did. */
  refusal: Reading | undefined;
  maxWaitMs: number;
}

export type Admittance =
  /** Newly queued, or for a repeated key, as the first request stands. */
  | { kind: 'accepted'; token: string; status: JobStatus; repeat: boolean }
  /** Nothing will run. */
  | { kind: 'declined'; why: string }
  | { kind: 'key-reused' }
  | { kind: 'key-busy' };

const IDEMPOTENCY_MS = 86_400_000;
const REPEAT_WAIT_MS = 2000;
const MIN_ARM_MS = 50;
const BUSY_KEY_LOOKS = 10;

const BOUNDS = {
  depth: 'the queue is full',
  bytes: 'the queue has no room left',
  share: 'this caller has too many requests waiting',
  wait: 'it could not run in time',
};
const UNAVAILABLE: Admittance = { kind: 'declined', why: 'the queue is unavailable' };
const UNCONFIRMED: Admittance = { kind: 'declined', why: 'a replica of the queue is not answering' };

/**
 * Takes requests in. A request is stored unarmed and cannot run until it is armed, so one that is
 * refused on a timeout stays harmless even if Redis stores it later.
 */
export class Intake {
  constructor(
    private readonly store: QueueStore,
    private readonly sealer: Sealer,
    private readonly desk: StatusDesk,
    private readonly runs: Runs,
    private readonly settings: DeferralSettings,
  ) {}

  async defer(job: Deferrable): Promise<Admittance> {
    const { store, sealer } = this;
    const { problem } = store.durability;
    if (problem) return { kind: 'declined', why: `the queue cannot keep a promise: ${problem}` };
    // It would never run, and everyone behind it would be told to expect its wait.
    if (job.owed.some((check) => enforced(check) && check.cost > check.meter.rule.usable))
      return { kind: 'declined', why: 'it costs more than a limit ever allows at once' };

    const startedAt = monotonicClock();
    const token = newToken();
    const id = idOf(token);
    const sealed = sealMessage(sealer, 'request', id, job.request).toString('base64');
    const opened = await this.open(job, token, this.describe(job, sealed.length), async (client) => {
      const options = {
        jobId: id,
        delay: job.maxWaitMs + PARKED_MS,
        removeOnComplete: true,
        removeOnFail: true,
      };
      store.link.gatherWrites();
      await store.jobs.add(job.route, { sealed }, options);
      return store.confirm(client);
    });
    if ('kind' in opened) return opened;

    const arm = { id, step: 'arm' } as const;
    const leftMs = Math.max(MIN_ARM_MS, this.settings.deadline - (monotonicClock() - startedAt));
    const armed = await store.link
      .run((client) => store.stepDurably(client, arm), leftMs)
      .catch(() => undefined);
    if (armed?.outcome === 'unknown') return UNAVAILABLE;
    if (armed === undefined) void store.insist(arm);
    const position = armed?.outcome === 'known' ? (armed.position ?? 1) : 1;
    const status = { state: 'queued', position, estimatedWaitMs: opened.estimatedWaitMs } as const;
    return { kind: 'accepted', token, status, repeat: false };
  }

  /** Claims the idempotency key of a request that is about to run directly. */
  async claim(submission: Submission): Promise<Admittance | { kind: 'claimed'; run: Run }> {
    const token = newToken();
    const details = { record: { bytes: 0, direct: true } } as const;
    const opened = await this.open(submission, token, details, (client) => this.store.confirm(client));
    return 'kind' in opened ? opened : { kind: 'claimed', run: this.runs.keep(idOf(token), idOf(token)) };
  }

  private describe({ route, caller, owed, refusal, maxWaitMs }: Deferrable, bytes: number) {
    const limits = owed.filter(enforced).map((check) => laneLimit(check, refusal));
    const ticket = JSON.stringify({
      version: TICKET_VERSION,
      keyId: this.sealer.keyId,
      owed: owed.map(({ meter, key, cost }) => ({ meter: meter.id, key, cost, rule: meter.rule.options })),
    } satisfies Ticket);
    const lane = refusal ? laneOf(refusal.check) : (limits.at(-1)?.lane ?? digest(route));
    const firstMs = refusal ? retryMsOf(refusal) : 0;
    return {
      limits,
      maxWaitMs,
      record: { bytes: bytes + ticket.length, caller: digest(caller), lane, firstMs, ticket },
    };
  }

  /** Opens a record and runs `secure`, within one deadline. Whatever is left in doubt is abandoned. */
  private async open(
    submission: Submission,
    token: string,
    details: Pick<Opening, 'limits' | 'maxWaitMs'> & { record: { bytes: number } },
    secure: (client: RedisClient) => Promise<boolean>,
  ): Promise<Admittance | { estimatedWaitMs: number }> {
    const { store, settings } = this;
    const { route, caller, idempotent, idempotency } = submission;
    const { maxDepth, maxPerCaller } = settings;
    const maxBytes = Math.min(settings.maxBytes, store.durability.maxBytes);
    const id = idOf(token);
    const keepMs = idempotency ? Math.max(IDEMPOTENCY_MS, settings.keepResults) : settings.keepResults;
    const opening: Opening = {
      limits: details.limits,
      maxWaitMs: details.maxWaitMs,
      record: { id, route, keepMs, idempotent, ...details.record },
      bounds: { maxDepth, maxBytes, maxPerCaller },
      idempotencyKey: idempotency && digest(JSON.stringify([caller, idempotency.key])),
    };
    const identity = idempotency && { token, fingerprint: idempotency.fingerprint, body: Buffer.alloc(0) };
    const sealedIdentity = identity && sealMessage(this.sealer, 'identity', id, identity);

    for (let looks = 1; store.link.state !== 'down'; looks++) {
      const attempt = async (client: RedisClient): Promise<Opened | Admittance> => {
        const opened = await store.ledger.open(client, opening, sealedIdentity);
        return opened.outcome !== 'opened' || (await secure(client)) ? opened : UNCONFIRMED;
      };
      const opened = await store.link.run(attempt).catch(() => UNAVAILABLE);
      if ('kind' in opened) {
        void store.insist({ id, step: 'abandon' });
        return opened;
      }
      if (opened.outcome === 'opened') return opened;
      if (opened.outcome !== 'repeat') return { kind: 'declined', why: BOUNDS[opened.outcome] };
      // An unarmed first request may yet be refused, so its status URL cannot be handed out.
      if (opened.state !== 'unarmed') return this.repeat(opened, submission).catch(() => UNAVAILABLE);
      if (looks === BUSY_KEY_LOOKS) return { kind: 'key-busy' };
      await sleep(settings.deadline / BUSY_KEY_LOOKS);
    }
    return UNAVAILABLE;
  }

  private async repeat(first: RecordView, { idempotency }: Submission): Promise<Admittance> {
    const identity = openMessage(this.sealer, 'identity', first.id, first.identity);
    if (identity === undefined) return { kind: 'declined', why: 'this instance cannot read its earlier use' };
    if (identity.fingerprint !== idempotency?.fingerprint) return { kind: 'key-reused' };
    const { token } = identity;
    // A direct run's answer reaches its caller a moment before it reaches Redis.
    const racing = first.direct && first.state === 'running';
    const status = racing ? await this.desk.status(token, REPEAT_WAIT_MS) : this.desk.read(first);
    if (status === undefined || status.state === 'cancelled') return { kind: 'key-busy' };
    return { kind: 'accepted', token, status, repeat: true };
  }
}

function newToken(): string {
  return takeRandomBytes(24).toString('base64url');
}
