import { LRUCache } from 'lru-cache';
import type { Meter } from './check.js';
import { compileRules, type Rule, type RuleInput, type RuleOptions } from './rule.js';

const MAX_RULES = 10_000;

export type Rules = RuleInput | readonly RuleInput[];

/** Compiles rules that arrive at run time, once for each distinct value. */
export class MeterCache<M extends Meter> {
  private readonly compiled = new LRUCache<string, readonly M[]>({
    maxSize: MAX_RULES,
    sizeCalculation: () => 1,
  });
  private last: { rules: Rules; meters: readonly M[] } | undefined;

  constructor(private readonly build: (rules: Rule[]) => readonly M[]) {}

  get(rules: Rules): readonly M[] {
    if (this.last !== undefined && same(this.last.rules, rules)) return this.last.meters;
    const text = JSON.stringify(rules) ?? '';
    let meters = this.compiled.get(text);
    if (meters === undefined) this.compiled.set(text, (meters = this.build(compileRules(rules))));
    // A copy, because the caller may change its object and pass it again.
    this.last = { rules: isList(rules) ? rules.map(copy) : copy(rules), meters };
    return meters;
  }

  /** Most recently used first. */
  known(): M[] {
    return [...this.compiled.values()].flat();
  }
}

const isList = (rules: Rules): rules is readonly RuleInput[] => Array.isArray(rules);

const copy = (rule: RuleInput): RuleInput => (typeof rule === 'object' ? { ...rule } : rule);

function same(known: Rules, given: Rules): boolean {
  if (typeof known !== 'object' || typeof given !== 'object' || given === null) return known === given;
  if (isList(known) || isList(given)) {
    if (!isList(known) || !isList(given) || known.length !== given.length) return false;
    return known.every((rule, index) => same(rule, given[index]!));
  }
  let fields = 0;
  for (const field in given) {
    if (given[field as keyof RuleOptions] !== known[field as keyof RuleOptions]) return false;
    if (given[field as keyof RuleOptions] !== undefined) fields++;
  }
  for (const field in known) if (known[field as keyof RuleOptions] !== undefined) fields--;
  return fields === 0;
}
