import { z } from 'zod';
import { parseConfig } from '../../../core/config/config-error.js';
import { AUDIT_ENTRIES_KEPT } from '../../../core/policy/audit-trail.js';
import type { Action } from './action.js';
import { receiveAlerts } from './alert-webhook.js';
import { banCaller, lookUpCaller, resetCaller } from './caller-actions.js';
import { forecastView } from './forecast-view.js';
import { applyPreset, liftPreset, overrideLimits, undoOverride } from './override-actions.js';
import { policyView } from './policy-view.js';
import { stateView } from './state-view.js';
import { setFeature, switchQueue } from './switch-actions.js';

const auditQuery = z.strictObject({
  limit: z.coerce.number().int().min(1).max(AUDIT_ENTRIES_KEPT).default(100),
});

const readAudit: Action = async ({ audit }, { query }) => ({
  entries: await audit.newest(parseConfig(auditQuery, Object.fromEntries(query)).limit),
});

const checkPolicy: Action = async ({ policy }, { text, query }) => {
  const { parsePolicy } = await import('../../../core/policy/policy-document.js');
  parsePolicy(text, query.get('file') ?? 'policy', (file) => policy.checkFile(file));
  return { valid: true };
};

/** The admin API, by path under `/api` and then by method. */
export const ACTIONS: Record<string, Record<string, Action>> = {
  '/state': { GET: stateView },
  '/policy': { GET: policyView },
  '/policy/check': { POST: checkPolicy },
  '/forecast': { GET: forecastView },
  '/audit': { GET: readAudit },
  '/overrides': { POST: overrideLimits },
  '/overrides/:name': { DELETE: undoOverride },
  '/presets/:name': { PUT: applyPreset, DELETE: liftPreset },
  '/features/:name': { PUT: setFeature },
  '/callers/lookup': { POST: lookUpCaller },
  '/callers/reset': { POST: resetCaller },
  '/bans': { POST: banCaller },
  '/queue/pause': { POST: switchQueue('pause') },
  '/queue/resume': { POST: switchQueue('resume') },
  '/alerts': { POST: receiveAlerts },
};
