import { createLimiter } from '../../core/limiter/create-limiter.js';
import { writeAnswer } from '../answers/answer.js';
import { problem } from '../answers/problem.js';
import { bearsToken } from '../gate/admin-token.js';
import type { EndpointCall } from '../gate/endpoint.js';

const WRONG_TOKENS = '20/min';
const UNAUTHORIZED = problem({
  status: 401,
  detail: 'The admin token is missing or wrong.',
  headers: { 'www-authenticate': 'Bearer' },
});

/** The right token always passes, so that nobody can lock the operators out by guessing. */
export class TokenCheck {
  private readonly guesses = createLimiter({ maxKeys: 10_000 });

  constructor(private readonly token: string) {}

  /** When this is false, the refusal is on its way. */
  admits(call: EndpointCall): boolean {
    if (bearsToken(call.req, this.token)) return true;
    call.withAddress((address) => void this.refuse(call, address));
    return false;
  }

  close(): Promise<void> {
    return this.guesses.close();
  }

  private async refuse({ res }: EndpointCall, address: string): Promise<void> {
    const { allowed, retryAfterMs } = await this.guesses.consume(address, WRONG_TOKENS);
    const detail = 'Too many wrong admin tokens came from this address.';
    writeAnswer(res, allowed ? UNAUTHORIZED : problem({ status: 429, detail, retryAfterMs }));
  }
}
