import { z } from 'zod';
import { parseConfig } from '../../../core/config/config-error.js';
import { name } from '../../../core/config/fields.js';
import { idOf } from '../../../core/policy/override.js';
import { labelOf, typedKey } from '../../callers/caller-key.js';
import { CallerList } from '../../callers/caller-list.js';
import type { SpillwayRuntime } from '../../runtime.js';
import { bodyOf, terms, type Action } from './action.js';
import { setOverrides } from './override-actions.js';
import { overrideView } from './policy-view.js';
import type { CallerView } from './views.js';

const who = {
  dimension: name.default('ip'),
  caller: z.union(
    [z.string().trim().min(1).max(4096), z.int().transform(String)],
    'must be an address or a key',
  ),
  /** What to call a caller that is given by its digest. */
  label: z.string().max(64).optional(),
};

/** The caller under the key that limits count it by. What was typed may be a secret, so only a label of it is kept. */
function identify({ routes, callers }: SpillwayRuntime, typed: z.output<z.ZodObject<typeof who>>) {
  const { dimension } = typed;
  // A list throws for an unknown dimension, or an address that is not one.
  new CallerList().add({ [dimension]: [typed.caller] }, (one) => routes.isDimension(one));
  if (dimension === 'ip') {
    const caller = callers.addresses.keyOf(typed.caller) ?? typed.caller.toLowerCase();
    return { dimension, caller, label: caller };
  }
  const caller = typedKey(typed.caller);
  const label = caller === typed.caller ? (typed.label ?? caller) : labelOf(typed.caller);
  // The caller chose this text, and it goes into logs.
  return { dimension, caller, label: label.replace(/[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu, '?') };
}

/** A network is judged by its first address. */
export function covers(
  list: CallerList,
  { dimension, caller }: { dimension: string; caller: string },
): boolean {
  return dimension === 'ip' ? list.hasAddress(caller.split('/')[0]!) : list.hasKey(dimension, caller);
}

export const lookUpCaller: Action = async (desk, request): Promise<CallerView> => {
  const { runtime, policy } = desk;
  const { dimension, caller, label } = identify(runtime, parseConfig(bodyOf(who), request.json()));
  const banId = idOf({ kind: 'ban', dimension, caller });
  const ban = policy.overrides.find(({ id }) => id === banId);

  const isIpv4Range = dimension === 'ip' && /^[\d.]+\//.test(caller);
  return {
    dimension,
    caller,
    label,
    budgets: isIpv4Range ? [] : await runtime.limiter.inspect(dimension, caller),
    allowed: covers(runtime.routes.lists.allow, { dimension, caller }),
    denied: covers(runtime.routes.lists.deny, { dimension, caller }),
    ban: ban && overrideView(desk, ban),
  };
};

export const resetCaller: Action = async ({ runtime, audit }, request) => {
  const { reason, ...typed } = parseConfig(bodyOf({ ...who, reason: terms.reason }), request.json());
  const { dimension, caller, label } = identify(runtime, typed);
  await runtime.limiter.reset(dimension, caller);
  await audit.record('reset', `Reset the limits of ${dimension} ${label}`, { ...request.author, reason });
  return { dimension, caller, label };
};

export const banCaller: Action = (desk, request) => {
  const body = parseConfig(bodyOf({ ...who, ...terms }), request.json());
  return setOverrides(desk, [{ kind: 'ban', ...identify(desk.runtime, body) }], request, body);
};
