import type { Admittance, Submission } from '../../core/deferral/intake.js';
import type { Run } from '../../core/deferral/runs.js';
import type { Maybe } from '../../core/limiter/check.js';
import { problem, type Problem } from '../answers/problem.js';
import { REFUSED, type Stop } from '../answers/refusal.js';
import type { TappedBody } from '../gate/body-tap.js';
import type { Passage } from '../guard/passage.js';
import type { DeferRung as Rung } from '../routes/route.js';
import type { SpillwayRuntime } from '../runtime.js';
import { statusAnswer, storedResponse } from './job-answers.js';
import { MAX_RUN_MS } from './replayer.js';
import { callerOf, credentialLifeMs, fingerprintOf, scopedKey, storedRequest } from './submission.js';

const LONGEST_KEY = 255;

const KEY_PROBLEMS = {
  'key-long': { status: 400, detail: `An Idempotency-Key has at most ${LONGEST_KEY} characters.` },
  'key-reused': { status: 422, detail: 'This Idempotency-Key has been used for a different request.' },
  'key-busy': {
    status: 409,
    detail: 'A request with this Idempotency-Key is being accepted.',
    retryAfterMs: 1000,
  },
} satisfies Record<string, Problem>;

/** `@Defer`, and the `Idempotency-Key` that goes with it. Its methods give `false` when they have answered. */
export class DeferRung {
  constructor(private readonly runtime: SpillwayRuntime) {}

  async defer(passage: Passage, rung: Rung, stop: Stop, decline: (why: string) => false): Promise<false> {
    const { deferrer, gate } = this.runtime;
    if (deferrer === undefined) return decline('the app has no Redis for a queue');
    if (this.keyIsTooLong(passage)) return this.refuse(passage, KEY_PROBLEMS['key-long']);
    const body = await this.bodyOf(passage, true);
    if ('missing' in body) return decline(body.missing);
    if (passage.exchange.closed) return false;

    gate.exempt(passage.exchange);
    const admitting = deferrer.defer({
      request: storedRequest(passage, body),
      owed: passage.owed,
      refusal: stop.reading,
      maxWaitMs: Math.floor(Math.min(rung.maxWait, credentialLifeMs(passage.req.headers.authorization))),
      ...this.submission(passage, rung, body),
    });
    this.runtime.startDraining();
    const admittance = await admitting;
    return admittance.kind === 'declined'
      ? decline(admittance.why)
      : this.answer(passage, admittance, stop.cause);
  }

  /** Lets a request run directly, unless its idempotency key has been used. */
  claim(passage: Passage, rung: Rung): Maybe<boolean> {
    if (passage.exchange.replay || !passage.req.headers['idempotency-key']) return true;
    if (this.keyIsTooLong(passage)) return this.refuse(passage, KEY_PROBLEMS['key-long']);
    return this.claimKey(passage, rung);
  }

  private async claimKey(passage: Passage, rung: Rung): Promise<boolean> {
    const cannot = (status: number, why: string, retryAfterMs?: number) =>
      this.refuse(passage, {
        status,
        retryAfterMs,
        detail: `Its Idempotency-Key cannot be honoured, because ${why}.`,
      });
    const { deferrer } = this.runtime;
    if (deferrer === undefined) return cannot(503, 'the app has no Redis to keep it in');
    const body = await this.bodyOf(passage, false);
    if ('missing' in body) return cannot(body.missing.includes('over') ? 413 : 408, body.missing);

    const claim = await deferrer.claim(this.submission(passage, rung, body));
    if (claim.kind === 'declined') return cannot(503, claim.why, 1000);
    if (claim.kind !== 'claimed') return this.answer(passage, claim, undefined);
    this.record(passage, claim.run);
    return true;
  }

  private record({ responder, exchange }: Passage, run: Run): void {
    const timer = setTimeout(
      () => void run.interrupt('It gave no answer. It may have taken effect.'),
      MAX_RUN_MS,
    ).unref();
    const finish = (status: number, body: Buffer | undefined) => {
      clearTimeout(timer);
      void run.finish(storedResponse(status, responder.headers(), body));
    };
    responder.inspect(({ status, body }) => {
      finish(status, body);
      return undefined;
    });
    exchange.onClose(() => responder.raw.headersSent && finish(responder.raw.statusCode, undefined));
  }

  private answer(
    passage: Passage,
    admittance: Exclude<Admittance, { kind: 'declined' }>,
    cause: Stop['cause'] | undefined,
  ): false {
    if (admittance.kind !== 'accepted') return this.refuse(passage, KEY_PROBLEMS[admittance.kind]);
    const { status, token, repeat } = admittance;
    const replayed = repeat ? { 'idempotent-replayed': 'true' } : undefined;
    if (status.state === 'done' && !status.response.bodyOmitted) {
      return passage.answer(
        { ...status.response, headers: { ...status.response.headers, ...replayed } },
        'live',
        undefined,
      );
    }
    const headers = {
      location: `${this.runtime.statusPath}/${token}`,
      'spillway-degraded': 'deferred',
      ...replayed,
    };
    return passage.answer(statusAnswer(202, status, headers), 'deferred', cause);
  }

  private refuse(passage: Passage, described: Problem): false {
    return passage.answer(
      problem({ ...described, headers: { [REFUSED]: 'idempotency' } }),
      'refused',
      undefined,
    );
  }

  private submission(passage: Passage, { idempotent }: Rung, body: Buffer): Submission {
    // The draft makes the key a quoted string; most clients send it bare.
    const key = String(passage.req.headers['idempotency-key'] ?? '').replace(/^"(.*)"$/, '$1');
    const idempotency =
      key === '' ? undefined : { key: scopedKey(passage, key), fingerprint: fingerprintOf(passage, body) };
    return { route: passage.route.id, caller: callerOf(passage), idempotent, idempotency };
  }

  private keyIsTooLong({ req }: Passage): boolean {
    return (req.headers['idempotency-key']?.length ?? 0) > LONGEST_KEY;
  }

  private bodyOf({ exchange }: Passage, consume: boolean): Promise<TappedBody> {
    return (
      exchange.tap?.whole(consume) ??
      Promise.resolve({ missing: 'its body was read before it could be kept' })
    );
  }
}
