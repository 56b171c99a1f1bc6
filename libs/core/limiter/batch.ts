import { lua as redisLua } from '../redis/lua.generated.js';
import { Script } from '../redis/script.js';
import type { Charge } from './algorithms/algorithm.js';
import { lua as algorithms } from './algorithms/lua.generated.js';
import type { Check, Receipt } from './check.js';
import { lua } from './lua.generated.js';
import type { Rule } from './rule.js';
import { FITS, type Tally } from './tally.js';

export const batchScript = new Script(
  [
    redisLua.clock,
    lua.prelude,
    algorithms.sliding,
    algorithms['fixed-window'],
    algorithms.bucket,
    algorithms.adaptive,
    algorithms.concurrency,
    lua.batch,
  ].join('\n'),
);

export const GIVE_BACK = -1;
export const RENEW = -2;
export const FORGET = -3;

/** `count` equal requests, which Redis decides as one. The count may grow until the batch is sent. */
export interface Demand {
  readonly checks: readonly Check[];
  readonly count: number;
  /** Called without tallies when Redis could not be asked. */
  settle(tallies: Tally[] | undefined): void;
}

/** One Redis key of a batch, and the last demand that began with it. */
interface KeyUse {
  readonly meterId: string;
  readonly number: number;
  /** The same caller under another meter. */
  readonly next: KeyUse | undefined;
  demand: Demand | undefined;
  amendmentsBefore: number;
}

const ruleTexts = new WeakMap<Rule, string>();

/** Redis parses this for every batch, so it has only the fields that the rule uses. */
function ruleText(rule: Rule): string {
  let text = ruleTexts.get(rule);
  if (text === undefined) {
    const { algorithm, limit, periodMs, usable, lockoutMs, lockoutClears, floor, shadow } = rule;
    const fields = { code: algorithm.code, limit, periodMs, lockoutMs, lockoutClears, shadow };
    const used = Object.fromEntries(Object.entries(fields).filter(([, value]) => value));
    text = JSON.stringify({ ...used, usable, ...(algorithm.name === 'adaptive' && { floor }) });
    ruleTexts.set(rule, text);
  }
  return text;
}

/**
 * The operations of one script call, as a JSON list of numbers, since ioredis sends text much faster than
 * bytes. A demand is its number of checks and its count; an amendment is its kind, `takenAt` and ticket.
 * Each check follows as key, rule (both from 1) and cost. Demands take their tickets in order.
 */
export class Batch {
  checks = 0;
  private readonly input: number[] = [];
  private readonly keys: string[] = [];
  private readonly rules: Rule[] = [];
  private readonly uses = new Map<string, KeyUse>();
  private readonly demands: Demand[] = [];
  private readonly countPlaces: number[] = [];
  private readonly amendments: ((done: boolean) => void)[] = [];
  private firstTicket = 0;

  constructor(private readonly keyPrefix: string) {}

  /** The last demand that began with this check's key. One from before an amendment would not see it. */
  lastDemand(check: Check): Demand | undefined {
    const use = this.use(check);
    return use.amendmentsBefore === this.amendments.length ? use.demand : undefined;
  }

  demand(demand: Demand): void {
    const { checks } = demand;
    this.demands.push(demand);
    this.countPlaces.push(this.input.push(checks.length, 0) - 1);
    const first = this.add(checks[0]!);
    first.demand = demand;
    first.amendmentsBefore = this.amendments.length;
    for (let index = 1; index < checks.length; index++) this.add(checks[index]!);
  }

  amend(kind: number, check: Check, { takenAt, ticket }: Charge, settle: (done: boolean) => void): void {
    this.amendments.push(settle);
    this.input.push(kind, takenAt, ticket);
    this.add(check);
  }

  /** It uses at most `checks` tickets, from `firstTicket` on. */
  encode(firstTicket: number): { keys: string[]; args: [input: string, rules: string, ticket: number] } {
    const { input, demands, countPlaces } = this;
    this.firstTicket = firstTicket;
    for (let index = 0; index < demands.length; index++) input[countPlaces[index]!] = demands[index]!.count;
    return {
      keys: this.keys,
      args: [JSON.stringify(input), `[${this.rules.map(ruleText).join()}]`, firstTicket],
    };
  }

  /**
   * The reply is little-endian f64: Redis's time, then each demand's tallies from its last check to its first.
   * A tally is taken, free and resetMs. Unless it fits and is of that time, -1 - status, waitMs and takenAt go first.
   */
  settle(reply: Buffer, issuer: Receipt['issuer']): void {
    const view = new DataView(reply.buffer, reply.byteOffset, reply.length);
    const now = view.getFloat64(0, true);
    let ticket = this.firstTicket;
    let at = 8;
    for (const demand of this.demands) {
      const tallies: Tally[] = [];
      for (let left = demand.checks.length; left > 0; left--, at += 24) {
        const first = view.getFloat64(at, true);
        const usual = first >= 0;
        if (!usual) at += 24;
        tallies.push({
          taken: view.getFloat64(at, true) | 0,
          status: usual ? FITS : (-1 - first) | 0,
          free: view.getFloat64(at + 8, true),
          resetMs: view.getFloat64(at + 16, true),
          waitMs: usual ? 0 : view.getFloat64(at - 16, true),
          takenAt: usual ? now : view.getFloat64(at - 8, true),
          ticket,
          issuer,
        });
      }
      ticket++;
      demand.settle(tallies.length > 1 ? tallies.toReversed() : tallies);
    }
    for (const settle of this.amendments) settle(true);
  }

  fail(): void {
    for (const demand of this.demands) demand.settle(undefined);
    for (const settle of this.amendments) settle(false);
  }

  private add(check: Check): KeyUse {
    const { rule } = check.meter;
    const use = this.use(check);
    const ruleNumber = this.rules.indexOf(rule) + 1 || this.rules.push(rule);
    this.input.push(use.number, ruleNumber, check.cost === Infinity ? Number.MAX_VALUE : check.cost);
    this.checks++;
    return use;
  }

  private use({ meter, key }: Check): KeyUse {
    const next = this.uses.get(key);
    let use = next;
    while (use !== undefined && use.meterId !== meter.id) use = use.next;
    if (use !== undefined) return use;
    const number = this.keys.push(`${this.keyPrefix}${meter.id}|${key}`);
    use = { meterId: meter.id, number, next, demand: undefined, amendmentsBefore: 0 };
    this.uses.set(key, use);
    return use;
  }
}
