import type { JobState } from '../../events/event-map.js';
import type { RedisClient } from '../../redis/target.js';
import { GatheredScript } from './gathered-script.js';
import { lua } from './lua.generated.js';

const OPEN = new GatheredScript(lua.open);
const STEP = new GatheredScript(lua.step);
const ROUND = new GatheredScript(lua.round);
const BLOCKED = new GatheredScript(lua.blocked);
const STATS = new GatheredScript(lua.stats);

export type RecordState = JobState | 'unarmed' | 'released';

export interface NewRecord {
  id: string;
  route: string;
  bytes: number;
  keepMs: number;
  idempotent: boolean;
  /** It runs now, and has a record only for its idempotency key. */
  direct?: true;
  caller?: string;
  lane?: string;
  firstMs?: number;
  ticket?: string;
}

/** One limit that a request still has to pass, as the estimate of its wait needs it. */
export interface LaneLimit {
  lane: string;
  cost: number;
  perPeriod: number;
  periodMs: number;
  /** Until the first permit comes back. */
  firstMs: number;
  /** From then until all have. */
  spreadMs: number;
}

export interface Opening {
  record: NewRecord;
  bounds: { maxDepth: number; maxBytes: number; maxPerCaller: number };
  idempotencyKey?: string;
  limits?: LaneLimit[];
  maxWaitMs?: number;
}

export interface RecordView {
  id: string;
  route: string;
  state: RecordState;
  direct?: true;
  reason?: string;
  position?: number;
  estimatedWaitMs?: number;
  result?: Buffer;
  identity?: Buffer;
}

export type Opened =
  | { outcome: 'opened' | 'wait'; estimatedWaitMs: number }
  | { outcome: 'bytes' | 'depth' | 'share' }
  | ({ outcome: 'repeat' } & RecordView);

export interface Step {
  id: string;
  step: 'look' | 'arm' | 'cancel' | 'abandon' | 'lose' | 'run' | 'renew' | 'interrupt' | 'finish';
  runner?: string;
  reason?: string;
}

export type Stepped = { outcome: 'unknown' } | { outcome: 'yours' } | ({ outcome: 'known' } & RecordView);

/** Whether the request is waiting or running. */
export function isOpen(stepped: Stepped): boolean {
  return stepped.outcome === 'known' && ['unarmed', 'queued', 'released', 'running'].includes(stepped.state);
}

/** What the drain has decided for a queued request: wait in `lane`, or else run after `waitMs`. */
export interface Ruling {
  id: string;
  lane?: string;
  waitMs: number;
  reason?: string;
}

export interface RoundRequest {
  rulings: Ruling[];
  /** The lanes of the last round, each with the time until its next permit. */
  unlock: Record<string, number>;
  /** How many requests may stand released but not yet running. */
  room: number;
  perLane: number;
}

export interface WaitingJob {
  id: string;
  route: string;
  ticket: string;
}

export interface Round {
  /** Requests that ended without BullMQ finishing them. */
  litter: { id: string; route: string; state: JobState }[];
  promote: string[];
  lanes: { lane: string; jobs: WaitingJob[] }[];
  waiting: boolean;
  sleepMs: number;
}

export interface QueueStats {
  /** Accepted, and not yet ended. */
  depth: number;
  running: number;
  bytes: number;
  oldestAgeMs: number;
  paused: boolean;
}

/** Lua writes an empty list as an empty object. */
const list = <Item>(items: Item[] | object): Item[] => (Array.isArray(items) ? items : []);

/** The calls of the ledger's scripts. `records.lua` describes what it keeps. */
export class Ledger {
  readonly key: string;

  constructor(readonly prefix: string) {
    this.key = `${prefix}:meta`;
  }

  open(client: RedisClient, opening: Opening, identity?: Buffer): Promise<Opened> {
    return this.call(client, OPEN, opening, identity);
  }

  step(client: RedisClient, step: Step, result?: Buffer): Promise<Stepped> {
    return this.call(client, STEP, step, result);
  }

  async round(client: RedisClient, request: RoundRequest): Promise<Round> {
    const round = await this.call<Omit<Round, 'litter'> & { litter: string[] }>(client, ROUND, request);
    const litter = list(round.litter).map((text) => JSON.parse(text) as Round['litter'][number]);
    return { ...round, litter, promote: list(round.promote), lanes: list(round.lanes) };
  }

  blocked(client: RedisClient, lanes: string[]): Promise<{ index?: number; waitMs?: number }> {
    return this.call(client, BLOCKED, lanes);
  }

  stats(client: RedisClient, change: { paused?: boolean } = {}): Promise<QueueStats> {
    return this.call(client, STATS, change);
  }

  private async call<Reply>(
    client: RedisClient,
    script: GatheredScript,
    input: object,
    sealed?: Buffer,
  ): Promise<Reply> {
    const [json, result, identity] = await script.call(client, this.key, input, sealed);
    const reply = JSON.parse(String(json)) as Reply;
    return result || identity
      ? { result: result ?? undefined, identity: identity ?? undefined, ...reply }
      : reply;
  }
}
