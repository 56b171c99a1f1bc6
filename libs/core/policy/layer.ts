import type { PriorityName } from '../events/event-map.js';
import type { RuleInput } from '../limiter/rule.js';

/** Rules by dimension. A bare rate keeps the other fields of the rule beneath it; `'off'` removes the dimension. */
export type LayerLimits = Record<string, RuleInput | RuleInput[]>;

/** Callers by dimension: addresses and CIDR ranges under `ip`, keys under any other. */
export type CallerLists = Record<string, string[]>;

/** What a policy file, a preset or an operator lays over the code. Later layers win, dimension by dimension. */
export interface PolicyLayer {
  limits?: LayerLimits;
  /** By route, such as `POST /login`. */
  routes?: Record<string, { limits?: LayerLimits; priority?: PriorityName }>;
  allow?: CallerLists;
  deny?: CallerLists;
}
