import { isThrottled } from './answer.js';
import { readQuotas, retryAfterMs, type Quota } from './headers.js';

type Window = Pick<Quota, 'remaining' | 'policy'> & { endsAt: number };

const MOST_BUDGETS = 1000;
const ID_SEGMENT = /\/(\d+|[\da-f-]{16,})(?=\/|$)/gi;

/** `GET /products/1` and `GET /products/2` are almost always one route, with one budget. */
export function routeOf(request: Request): string {
  const { origin, pathname } = new URL(request.url);
  return `${request.method} ${origin}${pathname.replace(ID_SEGMENT, '/:id')}`;
}

/** What the server last said of one budget, less what has been sent since. */
export class Budget {
  private windows: Window[] = [];
  private inFlight = 0;

  /** How long until a request would fit. */
  waitMs(): number {
    const now = performance.now();
    this.windows = this.windows.flatMap((window) => {
      const { policy } = window;
      if (now < window.endsAt) return [window];
      return policy ? [{ policy, remaining: policy.limit, endsAt: now + policy.windowMs }] : [];
    });
    return Math.max(0, ...this.windows.map(({ remaining, endsAt }) => (remaining > 0 ? 0 : endsAt - now)));
  }

  async spend(send: () => Promise<Response>): Promise<Response> {
    for (const window of this.windows) window.remaining -= 1;
    this.inFlight += 1;
    const response = await send().finally(() => (this.inFlight -= 1));
    this.learn(response);
    return response;
  }

  private learn(response: Response): void {
    const now = performance.now();
    const holdMs = isThrottled(response) ? retryAfterMs(response.headers) : undefined;
    if (holdMs !== undefined) {
      this.windows = [{ remaining: 0, endsAt: now + holdMs }];
      return;
    }
    const quotas = readQuotas(response.headers);
    if (quotas.length === 0 && !response.ok) return;
    this.windows = quotas.map(({ remaining, resetAfterMs, policy }, index) => {
      // The server may not have counted the requests that are still on their way.
      const known = this.windows[index];
      const counted = this.inFlight > 0 && known && now < known.endsAt ? known.remaining : Infinity;
      return { policy, remaining: Math.min(remaining, counted), endsAt: now + resetAfterMs };
    });
  }
}

/** The budgets most recently used. */
export class Pacer {
  private readonly budgets = new Map<string, Budget>();

  budget(key: string): Budget {
    const budget = this.budgets.get(key) ?? new Budget();
    this.budgets.delete(key);
    this.budgets.set(key, budget);
    if (this.budgets.size > MOST_BUDGETS) this.budgets.delete(this.budgets.keys().next().value!);
    return budget;
  }
}
