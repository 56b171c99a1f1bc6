import type { IncomingMessage } from 'node:http';
import type { LimitEvent, RequestEvent } from '../../core/events/event-map.js';
import { KeyTable } from '../../core/limiter/key-table.js';
import { REFUSAL_TRUSTED_MS } from '../../core/limiter/known-refusals.js';
import type { Clock } from '../../core/time/clock.js';
import type { Answer } from '../answers/answer.js';
import type { Route } from '../routes/route.js';

const MAX_CALLERS = 50_000;
const LONGEST_FORWARDED = 256;

/** A refusal made ready once, to be written many times. */
export interface ReadyRefusal {
  readonly status: number;
  /** Names and values in turn, which is what Node writes fastest. */
  readonly headers: string[];
  readonly body: string;
  readonly cause: RequestEvent['cause'];
  readonly limit: LimitEvent | undefined;
}

export function makeReady(answer: Answer, cause: ReadyRefusal['cause'], limit?: LimitEvent): ReadyRefusal {
  const headers = ['content-length', String(answer.body.length)].concat(...Object.entries(answer.headers));
  return { status: answer.status, headers, body: answer.body.toString(), cause, limit };
}

/**
 * The app's trust-proxy setting makes an address of the peer and `X-Forwarded-For` alone, so two
 * requests that agree in both are one caller, whatever that setting is.
 */
function senderOf(req: IncomingMessage): string | undefined {
  const peer = req.socket.remoteAddress;
  const forwarded = req.headers['x-forwarded-for'];
  if (forwarded === undefined) return peer;
  return forwarded.length > LONGEST_FORWARDED ? undefined : `${peer} ${String(forwarded)}`;
}

/** Addresses that the guard has just refused on a route, so that the gate can do it for much less. */
export class TurnedAway {
  private readonly table: KeyTable<{ until: number; refusal: ReadyRefusal }>;

  constructor(private readonly clock: Clock) {
    this.table = new KeyTable(MAX_CALLERS, clock, {
      expiresAt: ({ until }) => until,
      worth: ({ until }) => until,
    });
  }

  remember(route: Route, req: IncomingMessage, forMs: number, refusal: () => ReadyRefusal): void {
    const sender = senderOf(req);
    const now = this.clock();
    const until = now + Math.min(forMs, REFUSAL_TRUSTED_MS);
    if (sender !== undefined && until > now)
      this.table.set(route.id, sender, { until, refusal: refusal() }, now);
  }

  find(route: Route, req: IncomingMessage): ReadyRefusal | undefined {
    if (this.table.size === 0 || route.ambiguous) return undefined;
    const known = this.table.get(route.id, senderOf(req) ?? '');
    return known && known.until > this.clock() ? known.refusal : undefined;
  }

  clear(): void {
    this.table.clear();
  }
}
