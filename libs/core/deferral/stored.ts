import { z } from 'zod';
import type { RuleOptions } from '../limiter/rule.js';
import type { Sealer } from './sealer.js';

export interface StoredRequest {
  method: string;
  url: string;
  /** Names and values in turn, as they arrived. */
  headers: string[];
  remoteAddress: string;
  encrypted: boolean;
  body: Buffer;
}

export interface StoredResponse {
  status: number;
  headers: Record<string, string>;
  body: Buffer;
  /** The body was over the bound, and has not been kept. */
  bodyOmitted?: true;
}

/** What a repeat of an idempotency key needs: the same status URL, and whether it is the same request. */
export interface StoredIdentity {
  token: string;
  fingerprint: string;
  body: Buffer;
}

interface Stored {
  request: StoredRequest;
  result: StoredResponse;
  identity: StoredIdentity;
}

const NEWLINE = 0x0a;

/** A message is one line of JSON, then its body's bytes. */
export function sealMessage<Kind extends keyof Stored>(
  sealer: Sealer,
  kind: Kind,
  id: string,
  { body, ...head }: Stored[Kind],
): Buffer {
  return sealer.seal(Buffer.concat([Buffer.from(`${JSON.stringify(head)}\n`), body]), `${kind}:${id}`);
}

export function openMessage<Kind extends keyof Stored>(
  sealer: Sealer,
  kind: Kind,
  id: string,
  sealed: Buffer | undefined,
): Stored[Kind] | undefined {
  const plain = sealed && sealer.open(sealed, `${kind}:${id}`);
  if (plain === undefined) return undefined;
  const end = plain.indexOf(NEWLINE);
  return { body: plain.subarray(end + 1), ...JSON.parse(plain.toString('utf8', 0, end)) } as Stored[Kind];
}

export const TICKET_VERSION = 1;

/** What the drain needs to know of a request without opening it. It holds nothing that limiter keys do not. */
export const ticketSchema = z.object({
  version: z.literal(TICKET_VERSION),
  keyId: z.string(),
  owed: z.array(
    z.object({ meter: z.string(), key: z.string(), cost: z.number().min(0), rule: z.custom<RuleOptions>() }),
  ),
});

export type Ticket = z.infer<typeof ticketSchema>;

/** A limit that a queued request has yet to pass, with its rule as it stood. */
export type OwedCheck = Ticket['owed'][number];
