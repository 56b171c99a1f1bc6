import { z } from 'zod';
import { ConfigError, parseConfig } from '../../../core/config/config-error.js';
import type { Change, Override } from '../../../core/policy/override.js';
import { limitsSchema, prioritySchema } from '../../../core/policy/policy-schema.js';
import { quote } from '../../../core/time/duration.js';
import type { Desk } from '../desk.js';
import { AdminError, bodyOf, terms, type Action, type AdminRequest } from './action.js';
import { overrideView } from './policy-view.js';

const overrideBody = bodyOf({
  route: z.string().optional(),
  limits: limitsSchema.optional(),
  priority: prioritySchema.optional(),
  ...terms,
});

/** Checks the changes, and stores them for the whole fleet. */
export async function setOverrides(
  desk: Desk,
  changes: Change[],
  { author }: AdminRequest,
  body: { for?: number; reason?: string },
) {
  desk.policy.checkChanges(changes);
  const overrides = await desk.book.set(changes, { ...author, reason: body.reason }, { forMs: body.for });
  return { overrides: overrides.map((override) => overrideView(desk, override)) };
}

async function undo(desk: Desk, { author, name }: AdminRequest, matches: (override: Override) => boolean) {
  const undone = await desk.book.undo(matches, author);
  if (undone.length === 0) throw new AdminError(404, `${quote(name)} is not in force`);
  return { undone: undone.map((override) => overrideView(desk, override)) };
}

export const overrideLimits: Action = (desk, request) => {
  const body = parseConfig(overrideBody, request.json());
  const route = body.route === undefined ? undefined : (desk.runtime.routes.idOf(body.route) ?? body.route);
  const changes = Object.entries(body.limits ?? {}).map(([dimension, rule]): Change => ({
    kind: 'limit',
    route,
    dimension,
    rule,
  }));
  if (body.priority) {
    if (route === undefined) throw new ConfigError(['priority'], 'needs a route');
    changes.push({ kind: 'priority', route, priority: body.priority });
  }
  if (changes.length === 0) throw new ConfigError([], 'give limits or a priority');
  return setOverrides(desk, changes, request, body);
};

export const undoOverride: Action = (desk, request) => undo(desk, request, ({ id }) => id === request.name);

export const applyPreset: Action = (desk, request) =>
  setOverrides(
    desk,
    [{ kind: 'preset', preset: request.name }],
    request,
    parseConfig(bodyOf(terms), request.json()),
  );

/** Lifts it whoever applied it. An alert that still fires applies it again with its next notification. */
export const liftPreset: Action = (desk, request) =>
  undo(desk, request, (override) => override.kind === 'preset' && override.preset === request.name);
