import type { Deferrer } from '../../core/deferral/deferral.js';
import { UnreadableError } from '../../core/deferral/status.js';
import { writeAnswer, type Answer } from '../answers/answer.js';
import { problem } from '../answers/problem.js';
import type { Endpoint, EndpointCall } from '../gate/endpoint.js';
import { statusAnswer } from './job-answers.js';

const MAX_WAIT_SECONDS = 30;
const LONGEST_PREFER = 1000;

const UNKNOWN = problem({
  status: 404,
  detail: 'There is no such request, or its result is no longer kept.',
});
const WRONG_METHOD = problem({
  status: 405,
  detail: 'Use GET or DELETE.',
  headers: { allow: 'GET, HEAD, DELETE' },
});

/** The seconds of RFC 7240's `Prefer: wait=10`, up to our bound. Anything that it cannot read is 0. */
export function preferredWaitSeconds(prefer: string | string[] | undefined): number {
  const text = String(prefer ?? '').slice(0, LONGEST_PREFER);
  const seconds = /(?:^|,)[ \t]*wait[ \t]*=[ \t]*"?(\d+)"?[ \t]*(?:[,;]|$)/i.exec(text)?.[1];
  return Math.min(MAX_WAIT_SECONDS, Number(seconds ?? 0));
}

async function answer(deferrer: Deferrer, { req, subpath }: EndpointCall): Promise<Answer> {
  const token = /^\/([\w-]{32})\/?$/.exec(subpath)?.[1];
  if (token === undefined) return UNKNOWN;
  if (req.method === 'DELETE') {
    const status = await deferrer.cancel(token);
    return status ? statusAnswer(status.state === 'cancelled' ? 200 : 409, status) : UNKNOWN;
  }
  if (req.method !== 'GET' && req.method !== 'HEAD') return WRONG_METHOD;
  const seconds = preferredWaitSeconds(req.headers.prefer);
  const status = await deferrer.status(token, seconds * 1000);
  return status
    ? statusAnswer(200, status, seconds > 0 ? { 'preference-applied': `wait=${seconds}` } : {})
    : UNKNOWN;
}

function unavailable(error: unknown): Answer {
  const detail = error instanceof UnreadableError ? `${error.message}.` : 'The queue is unavailable.';
  return problem({ status: 503, detail, retryAfterMs: 1000 });
}

/** The status URL of a deferred request. The token in it is the credential. */
export function statusEndpoint(path: string, deferrer: Deferrer): Endpoint {
  return {
    path,
    public: true,
    serve: async (call) => writeAnswer(call.res, await answer(deferrer, call).catch(unavailable)),
  };
}
