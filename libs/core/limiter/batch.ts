import { lua as redisLua } from '../redis/lua.generated.js';
import { Script } from '../redis/script.js';
import type { Charge } from './algorithms/algorithm.js';
import { lua as algorithms } from './algorithms/lua.generated.js';
import type { Check, Receipt } from './check.js';
import { lua } from './lua.generated.js';
import type { Rule } from './rule.js';
import type { Tally } from './tally.js';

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

export const CONSUME = 0;
export const GIVE_BACK = 1;
export const RENEW = 2;
export const FORGET = 3;

/** One step of a batch. Only `CONSUME` has several checks, a count above 1, and tallies. */
export interface Operation extends Charge {
  readonly kind: number;
  readonly checks: readonly Check[];
  /** How many equal requests this stands for. */
  count: number;
  /** Called without tallies when Redis could not be asked. */
  settle(tallies: Tally[] | undefined): void;
}

// Little-endian. An operation is kind u8, checks u16, count u32, ticket f64, takenAt f64, and for each
// check: key u16, rule u16 (both from 1), cost f64. A tally is taken u32, status u8, and free, resetMs,
// waitMs and takenAt, each f64.
const OPERATION_BYTES = 23;
const CHECK_BYTES = 12;
const TALLY_BYTES = 37;

const ruleTexts = new WeakMap<Rule, string>();

function ruleText(rule: Rule): string {
  let text = ruleTexts.get(rule);
  if (text === undefined) {
    const { limit, periodMs, usable, lockoutMs, lockoutClears, floor, shadow } = rule;
    text = JSON.stringify({
      code: rule.algorithm.code,
      limit,
      periodMs,
      usable,
      lockoutMs,
      lockoutClears,
      floor,
      shadow,
    });
    ruleTexts.set(rule, text);
  }
  return text;
}

/** The operations of one script call, and their encoding. */
export class Batch {
  readonly operations: Operation[] = [];
  checks = 0;

  constructor(private readonly keyPrefix: string) {}

  add(operation: Operation): void {
    this.operations.push(operation);
    this.checks += operation.checks.length;
  }

  encode(): { keys: string[]; args: [rules: string, operations: Buffer] } {
    const keys: string[] = [];
    const keyNumbers = new Map<string, Map<string, number>>();
    const rules: Rule[] = [];
    const bytes = Buffer.allocUnsafe(this.operations.length * OPERATION_BYTES + this.checks * CHECK_BYTES);
    const view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
    let at = 0;
    for (const { kind, checks, count, ticket, takenAt } of this.operations) {
      view.setUint8(at, kind);
      view.setUint16(at + 1, checks.length, true);
      view.setUint32(at + 3, count, true);
      view.setFloat64(at + 7, ticket, true);
      view.setFloat64(at + 15, takenAt, true);
      at += OPERATION_BYTES;
      for (const { meter, key, cost } of checks) {
        let numbers = keyNumbers.get(meter.id);
        if (numbers === undefined) keyNumbers.set(meter.id, (numbers = new Map()));
        let keyNumber = numbers.get(key);
        if (keyNumber === undefined)
          numbers.set(key, (keyNumber = keys.push(`${this.keyPrefix}${meter.id}|${key}`)));
        view.setUint16(at, keyNumber, true);
        view.setUint16(at + 2, rules.indexOf(meter.rule) + 1 || rules.push(meter.rule), true);
        view.setFloat64(at + 4, cost, true);
        at += CHECK_BYTES;
      }
    }
    return { keys, args: [`[${rules.map(ruleText).join()}]`, bytes] };
  }

  settle(reply: Buffer, issuer: Receipt['issuer']): void {
    const view = new DataView(reply.buffer, reply.byteOffset, reply.length);
    let end = 0;
    for (const operation of this.operations) {
      const tally = (): Tally => {
        const at = (end += TALLY_BYTES) - TALLY_BYTES;
        return {
          taken: view.getUint32(at, true),
          status: view.getUint8(at + 4),
          free: view.getFloat64(at + 5, true),
          resetMs: view.getFloat64(at + 13, true),
          waitMs: view.getFloat64(at + 21, true),
          takenAt: view.getFloat64(at + 29, true),
          ticket: operation.ticket,
          issuer,
        };
      };
      operation.settle(operation.kind === CONSUME ? operation.checks.map(tally) : []);
    }
  }

  fail(): void {
    for (const operation of this.operations) operation.settle(undefined);
  }
}
