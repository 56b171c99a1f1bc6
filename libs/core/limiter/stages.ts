import { giveBack, type Maybe, type Reading, type Verdict } from './check.js';

export type Stage = () => Maybe<Verdict>;

/**
 * All-or-nothing over checks that no one store can decide together: the stages run in order, and a
 * refusal refunds those before it.
 */
export function decideInStages(stages: readonly Stage[], charged: Reading[] = [], from = 0): Maybe<Verdict> {
  const stage = stages[from];
  if (stage === undefined) return { allowed: true, readings: charged };
  const proceed = (verdict: Verdict): Maybe<Verdict> => {
    if (verdict.allowed) return decideInStages(stages, [...charged, ...verdict.readings], from + 1);
    giveBack(charged);
    return { allowed: false, readings: [...charged.map(refunded), ...verdict.readings] };
  };
  const verdict = stage();
  return verdict instanceof Promise ? verdict.then(proceed) : proceed(verdict);
}

function refunded(reading: Reading): Reading {
  if (reading.receipt === undefined) return reading;
  return {
    ...reading,
    remaining: Math.floor(reading.remaining + reading.check.cost),
    holdMs: 0,
    receipt: undefined,
  };
}
