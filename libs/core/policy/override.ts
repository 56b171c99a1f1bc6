import { createHash } from 'node:crypto';
import { z } from 'zod';
import { PRIORITIES } from '../events/event-map.js';
import type { RuleInput } from '../limiter/rule.js';
import type { PolicyLayer } from './layer.js';

const changeSchema = z.discriminatedUnion('kind', [
  z.object({
    kind: z.literal('limit'),
    /** Absent for a limit across all routes. */
    route: z.string().optional(),
    dimension: z.string(),
    rule: z.custom<RuleInput | RuleInput[]>((rule) => rule != null),
  }),
  z.object({ kind: z.literal('priority'), route: z.string(), priority: z.enum(PRIORITIES) }),
  z.object({
    kind: z.literal('ban'),
    dimension: z.string(),
    caller: z.string(),
    label: z.string().optional(),
  }),
  z.object({
    kind: z.literal('preset'),
    preset: z.string(),
    /** The alert group that holds the preset. It stays on until every holder has let go. */
    alertGroup: z.string().optional(),
  }),
]);

const storedSchema = z.intersection(
  changeSchema,
  z.object({
    v: z.literal(1),
    at: z.number(),
    expiresAt: z.number().optional(),
    by: z.string(),
    reason: z.string().optional(),
  }),
);

/** One thing that an operator lays over the policy. */
export type Change = z.infer<typeof changeSchema>;
export type Override = z.infer<typeof storedSchema> & { id: string };

/** Changes to the same thing have the same id, so the later one replaces the earlier. */
export function idOf(change: Change): string {
  const { kind, route, dimension, caller, preset, alertGroup } = change as Record<string, unknown>;
  const target = JSON.stringify([route, dimension, caller, preset, alertGroup]);
  return `${String(kind)}-${createHash('sha256').update(target).digest('hex').slice(0, 16)}`;
}

/** Reads a stored override. A record in another format version, or a damaged one, gives nothing. */
export function readOverride(id: string, text: string): Override | undefined {
  try {
    return { id, ...storedSchema.parse(JSON.parse(text)) };
  } catch {
    return undefined;
  }
}

export function describeChange(change: Change): string {
  switch (change.kind) {
    case 'limit': {
      const where = change.route ?? 'all routes';
      if (change.rule === 'off') return `Turn off the ${change.dimension} limit on ${where}`;
      const rules = [change.rule]
        .flat()
        .map((rule) => (typeof rule === 'string' ? rule : JSON.stringify(rule)));
      return `Limit ${change.dimension} to ${rules.join(' and ')} on ${where}`;
    }
    case 'priority':
      return `Give ${change.route} ${change.priority} priority`;
    case 'ban':
      return `Ban ${change.dimension} ${change.label ?? change.caller}`;
    case 'preset':
      return `Apply preset ${change.preset}`;
  }
}

/** The layers for these changes: one each, in order, and then one for all the bans. Presets are left out. */
export function layersOf(changes: readonly Change[]): PolicyLayer[] {
  const layers: PolicyLayer[] = [];
  const bans = new Map<string, string[]>();
  for (const change of changes) {
    if (change.kind === 'limit') {
      const limits = { [change.dimension]: change.rule };
      layers.push(change.route === undefined ? { limits } : { routes: { [change.route]: { limits } } });
    } else if (change.kind === 'priority') {
      layers.push({ routes: { [change.route]: { priority: change.priority } } });
    } else if (change.kind === 'ban') {
      if (!bans.has(change.dimension)) bans.set(change.dimension, []);
      bans.get(change.dimension)!.push(change.caller);
    }
  }
  return bans.size > 0 ? [...layers, { deny: Object.fromEntries(bans) }] : layers;
}
