import { IntrinsicException } from '@nestjs/common';
import { secondsOf } from '../answers/answer.js';
import { describeStop, type Stop } from '../answers/refusal.js';

const CODES: Record<number, string> = {
  403: 'FORBIDDEN',
  429: 'TOO_MANY_REQUESTS',
  503: 'SERVICE_UNAVAILABLE',
};

/** GraphQL servers copy `extensions` into the answer, and Nest does not log an intrinsic exception. */
class GraphqlRefusal extends IntrinsicException {
  constructor(
    message: string,
    readonly extensions: object,
  ) {
    super(message);
  }
}

/** A refusal as the transport's own error, with the members of the HTTP problem document. */
export async function messageError(transport: string, handlerId: string, stop: Stop): Promise<Error> {
  const { status, detail, retryAfterMs, members } = describeStop(stop);
  const facts = { code: CODES[status], retry_after: retryAfterMs && secondsOf(retryAfterMs), ...members };
  if (transport !== 'ws') return new GraphqlRefusal(detail, { ...facts, status });
  const { WsException } = await import('@nestjs/websockets');
  return new WsException({
    status: 'error',
    message: detail,
    ...facts,
    cause: { pattern: handlerId.split(' ')[1] },
  });
}
