import { randomBytes } from 'node:crypto';
import type { Deferrer } from '../../core/deferral/deferral.js';
import type { Admittance, Deferrable, Submission } from '../../core/deferral/intake.js';
import type { JobStatus } from '../../core/deferral/status.js';
import type { StoredRequest, StoredResponse } from '../../core/deferral/stored.js';

interface Captured {
  token: string;
  status: JobStatus;
  fingerprint: string | undefined;
  job: Deferrable | undefined;
}

/** Stands in for the queue in tests: it holds deferred requests until the test runs them. */
export class CapturedQueue implements Deferrer {
  private readonly byToken = new Map<string, Captured>();
  private readonly byKey = new Map<string, Captured>();

  get waiting(): Deferrable[] {
    return this.queued().map(({ job }) => job!);
  }

  defer(job: Deferrable): Promise<Admittance> {
    const position = this.queued().length + 1;
    const status = { state: 'queued', position, estimatedWaitMs: job.refusal?.retryAfterMs ?? 0 } as const;
    const accept = (): Admittance => ({
      kind: 'accepted',
      token: this.open(job, status, job).token,
      status,
      repeat: false,
    });
    return Promise.resolve(this.repeatOf(job) ?? accept());
  }

  claim(submission: Submission): ReturnType<Deferrer['claim']> {
    const repeat = this.repeatOf(submission);
    if (repeat) return Promise.resolve(repeat);
    const captured = this.open(submission, { state: 'running' }, undefined);
    const end = (status: JobStatus) => {
      if (captured.status.state === 'running') captured.status = status;
      return Promise.resolve();
    };
    const run = {
      finish: (response: StoredResponse) => end({ state: 'done', response }),
      interrupt: (reason: string) => end({ state: 'interrupted', reason }),
    };
    return Promise.resolve({ kind: 'claimed', run });
  }

  backlogFor(): undefined {
    return undefined;
  }

  status(token: string): Promise<JobStatus | undefined> {
    return Promise.resolve(this.byToken.get(token)?.status);
  }

  cancel(token: string): Promise<JobStatus | undefined> {
    const captured = this.byToken.get(token);
    if (captured?.status.state === 'queued') captured.status = { state: 'cancelled' };
    return this.status(token);
  }

  /** Runs the oldest `count` waiting requests, one after another. */
  async run(
    count: number,
    replay: (request: StoredRequest) => Promise<StoredResponse>,
  ): Promise<StoredResponse[]> {
    const responses: StoredResponse[] = [];
    for (const captured of this.queued().slice(0, count)) {
      captured.status = { state: 'running' };
      const response = await replay(captured.job!.request);
      captured.status = { state: 'done', response };
      responses.push(response);
    }
    return responses;
  }

  clear(): void {
    this.byToken.clear();
    this.byKey.clear();
  }

  private queued(): Captured[] {
    return [...this.byToken.values()].filter(({ status }) => status.state === 'queued');
  }

  private open(submission: Submission, status: JobStatus, job: Deferrable | undefined): Captured {
    const token = randomBytes(24).toString('base64url');
    const captured = { token, status, job, fingerprint: submission.idempotency?.fingerprint };
    this.byToken.set(token, captured);
    if (submission.idempotency) this.byKey.set(keyOf(submission), captured);
    return captured;
  }

  private repeatOf(submission: Submission): Admittance | undefined {
    const first = submission.idempotency && this.byKey.get(keyOf(submission));
    if (first === undefined || first.status.state === 'cancelled') return undefined;
    if (first.fingerprint !== submission.idempotency?.fingerprint) return { kind: 'key-reused' };
    return { kind: 'accepted', token: first.token, status: first.status, repeat: true };
  }
}

function keyOf({ caller, idempotency }: Submission): string {
  return JSON.stringify([caller, idempotency?.key]);
}
