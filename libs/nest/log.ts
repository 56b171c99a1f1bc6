import { Logger } from '@nestjs/common';
import type { SpillwayEvents } from '../core/events/spillway-events.js';

/** A Redis that comes and goes many times a second must not flood the log. */
const REDIS_LINE_EVERY_MS = 5000;

const WITHOUT_REDIS = {
  limiter: 'each instance enforces its share of the limits',
  cache: 'the cache answers from local copies',
  queue: '@Defer refuses',
  fleet: 'overrides do not reach other instances',
};

/** Writes state changes and notices to Nest's logger. */
export function logEvents(events: SpillwayEvents): void {
  const logger = new Logger('Spillway');
  const reportedDown = new Set<string>();
  const reportedAt = new Map<string, number>();

  events.on('notice', ({ severity, message }) => logger[severity](message));
  events.on('policy', ({ summary }) => logger.log(summary));
  events.on('level', ({ level, cause }) =>
    logger[level === 'normal' ? 'log' : 'warn'](`The level is ${level}${cause ? `: ${cause}` : ''}`),
  );
  events.on('feature', ({ name, degraded, cause }) =>
    degraded ? logger.warn(`${name} is degraded: ${cause}`) : logger.log(`${name} is restored`),
  );
  events.on('redis', ({ role, up, reason }) => {
    if (up && reportedDown.delete(role)) logger.log(`The ${role}'s Redis is back`);
    if (up || Date.now() - (reportedAt.get(role) ?? 0) < REDIS_LINE_EVERY_MS) return;
    reportedAt.set(role, Date.now());
    reportedDown.add(role);
    logger.warn(`The ${role}'s Redis is away (${reason}); meanwhile ${WITHOUT_REDIS[role]}`);
  });
}
