import { z } from 'zod';
import { parseConfig } from '../../../core/config/config-error.js';
import { formatDuration } from '../../../core/time/duration.js';
import { AdminError, bodyOf, terms, type Action } from './action.js';

const featureBody = bodyOf({
  state: z.enum(['degraded', 'restored', 'auto'], 'must be degraded, restored or auto'),
  ...terms,
});

export const setFeature: Action = async ({ runtime: { features }, audit }, request) => {
  const { name, author } = request;
  const { state, for: forMs, reason } = parseConfig(featureBody, request.json());
  const lasts = forMs === undefined ? undefined : formatDuration(forMs);
  const verb = state === 'degraded' ? 'degrade' : 'restore';
  const shared = state === 'auto' ? features.auto(name) : features[verb](name, { for: lasts });
  const summary =
    state === 'auto'
      ? `Let feature ${name} follow its signals`
      : `Keep feature ${name} ${state}${lasts ? ` for ${lasts}` : ''}`;
  await audit.record('feature', summary, { ...author, reason });
  await shared.catch(() => {
    throw new AdminError(503, 'Redis is away, so this holds on one instance only until it is back');
  });
  return { name, state };
};

export function switchQueue(verb: 'pause' | 'resume'): Action {
  return async ({ runtime: { deferral }, audit }, request) => {
    const { reason } = parseConfig(bodyOf({ reason: terms.reason }), request.json());
    if (!deferral) throw new AdminError(409, 'There is no queue: it needs Redis and a @Defer route');
    await deferral[verb]();
    await audit.record('queue', `${verb === 'pause' ? 'Pause' : 'Resume'} the queue`, {
      ...request.author,
      reason,
    });
    return deferral.stats();
  };
}
