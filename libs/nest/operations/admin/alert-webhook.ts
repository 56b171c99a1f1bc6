import { createHash } from 'node:crypto';
import { z } from 'zod';
import { ConfigError, parseConfig } from '../../../core/config/config-error.js';
import { idOf, type Change } from '../../../core/policy/override.js';
import { terms, type Action } from './action.js';

/** Alertmanager repeats a firing alert every 4 hours by default. If it falls silent, the preset ends by itself. */
const LEASE_MS = 5 * 3_600_000;
const PRESET_LABEL = 'spillway_preset';

const status = z.enum(['firing', 'resolved']);
const notificationSchema = z.object(
  {
    status,
    groupKey: z.string().default(''),
    alerts: z.array(z.object({ status, labels: z.record(z.string(), z.string()).default({}) })),
  },
  'the body must be an Alertmanager notification',
);
const querySchema = z.strictObject({ preset: z.string().optional(), for: terms.for });

/** Holds a preset while a group of alerts fires. Each group holds it separately, and so does an operator. */
export const receiveAlerts: Action = async ({ policy, book }, request) => {
  const query = parseConfig(querySchema, Object.fromEntries(request.query));
  const notification = parseConfig(notificationSchema, request.json());
  const alertGroup = createHash('sha256').update(notification.groupKey).digest('hex').slice(0, 16);
  const firing = new Map<string, boolean>(
    query.preset ? [[query.preset, notification.status === 'firing']] : [],
  );
  for (const { labels, status } of query.preset ? [] : notification.alerts) {
    const preset = labels[PRESET_LABEL];
    if (preset) firing.set(preset, firing.get(preset) || status === 'firing');
  }
  if (firing.size === 0) {
    throw new ConfigError(
      [],
      `name a preset with ?preset= in the URL, or with a ${PRESET_LABEL} label on the alert`,
    );
  }

  const holds = (wanted: boolean) =>
    [...firing]
      .filter(([, fires]) => fires === wanted)
      .map(([preset]) => ({ kind: 'preset', preset, alertGroup }) satisfies Change);
  const [apply, lift] = [holds(true), holds(false)];
  const names = new Set(notification.alerts.flatMap(({ labels }) => labels.alertname ?? []));
  const author = {
    ...request.author,
    by: 'alertmanager',
    reason: [...names].join(', ').slice(0, 200) || undefined,
  };
  const liftedIds = new Set(lift.map(idOf));
  await book.undo(({ id }) => liftedIds.has(id), author);
  // An alert that names a bad preset must not keep back the good one of another alert in its group.
  let failure: ConfigError | undefined;
  for (const change of apply) {
    try {
      policy.checkChanges([change]);
      await book.set([change], author, { forMs: query.for ?? LEASE_MS, quietRenewal: true });
    } catch (error) {
      if (!(error instanceof ConfigError)) throw error;
      failure ??= error;
    }
  }
  if (failure) throw failure;
  return { applied: apply.map(({ preset }) => preset), lifted: lift.map(({ preset }) => preset) };
};
