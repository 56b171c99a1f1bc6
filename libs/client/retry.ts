import { isThrottled } from './answer.js';
import { retryAfterMs } from './headers.js';
import { backoffMs } from './wait.js';

const RESERVE = 10;

export const isSafe = ({ method }: Request) => method === 'GET' || method === 'HEAD' || method === 'OPTIONS';

/** The least wait before a repeat, or `undefined` if there must be none. No `response` means that `fetch` failed. */
export function retryDelayMs(
  request: Request,
  response: Response | undefined,
  repeats: number,
): number | undefined {
  if (!response) return isSafe(request) ? backoffMs(repeats) : undefined;
  const askedMs = retryAfterMs(response.headers);
  const delayMs = Math.max(askedMs ?? 0, backoffMs(repeats));
  if (response.headers.has('spillway-refused')) {
    // After a redirect the refusal is of the second request, and the first may have run.
    const mayHaveRun = response.redirected && !isSafe(request);
    return askedMs === undefined || mayHaveRun ? undefined : delayMs;
  }
  const passing = isThrottled(response) || response.status === 502 || response.status === 504;
  return passing && isSafe(request) ? delayMs : undefined;
}

/** Keeps repeats to a fraction of calls, so that a failing server does not get a multiple of its traffic. */
export class RetryBudget {
  private balance = RESERVE;

  constructor(private readonly ratio: number) {}

  earn(): void {
    this.balance = Math.min(RESERVE, this.balance + this.ratio);
  }

  spend(): boolean {
    if (this.balance < 1) return false;
    this.balance -= 1;
    return true;
  }
}
