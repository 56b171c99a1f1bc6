import { setImmediate } from 'node:timers/promises';
import { ALL_ROUTES } from '../../../core/insight/history.js';
import { outlookFor, type Outlook, type Subject } from '../../../core/insight/outlook.js';
import type { LimitSummary } from '../../routes/route-table.js';
import type { Desk } from '../desk.js';

const isTotal = ({ dimension }: LimitSummary) => dimension === 'total';
/** A concurrency limit is not a rate, so no count of requests says when it fills. */
const ratesOf = ({ rules = [] }: LimitSummary) =>
  rules.filter(({ algorithm }) => algorithm.name !== 'concurrency');

/** All traffic, and then the traffic of each `total` budget. */
function subjects({ runtime }: Desk): Subject[] {
  const byBudget = new Map<string, Subject>();
  for (const route of runtime.routes.list()) {
    for (const limit of route.limits.filter(isTotal)) {
      const routes = [...(byBudget.get(limit.budget)?.routes ?? []), route.id];
      byBudget.set(limit.budget, { name: routes.join(', '), routes, limits: ratesOf(limit) });
    }
  }
  return [
    {
      name: 'All routes',
      routes: [ALL_ROUTES],
      limits: runtime.routes.moduleLimits().filter(isTotal).flatMap(ratesOf),
    },
    ...[...byBudget.values()].filter(({ limits }) => limits.length > 0),
  ];
}

export async function forecastView(desk: Desk): Promise<{ outlooks: Outlook[] }> {
  const outlooks: Outlook[] = [];
  for (const subject of subjects(desk)) {
    outlooks.push(await outlookFor(subject, desk.insight.history));
    // Fitting takes milliseconds a subject, so requests get a turn in between.
    await setImmediate();
  }
  return { outlooks };
}
