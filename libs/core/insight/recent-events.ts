import type { EventMap } from '../events/event-map.js';
import type { SpillwayEvents } from '../events/spillway-events.js';
import type { Clock } from '../time/clock.js';

const EVENTS_KEPT = 20;
const LONGEST_MESSAGE = 400;

export interface RecentEvent {
  at: number;
  severity: EventMap['notice']['severity'];
  message: string;
}

/** This instance's last state changes, in words, newest first. */
export class RecentEvents {
  list: readonly RecentEvent[] = [];
  readonly stop: () => void;

  constructor(events: SpillwayEvents, clock: Clock) {
    const add = (severity: RecentEvent['severity'], message: string) => {
      const event = { at: clock(), severity, message: message.slice(0, LONGEST_MESSAGE) };
      this.list = [event, ...this.list.slice(0, EVENTS_KEPT - 1)];
    };
    const lost = new Set<string>();
    const subscriptions = [
      events.on('level', ({ level, previous, cause }) =>
        add(
          level === 'normal' ? 'log' : 'warn',
          `Level went from ${previous} to ${level}${cause ? `: ${cause}` : ''}`,
        ),
      ),
      events.on('feature', ({ name, degraded, cause }) =>
        add(degraded ? 'warn' : 'log', `Feature ${name} ${degraded ? 'degraded' : 'restored'}: ${cause}`),
      ),
      events.on('redis', ({ role, up, reason }) => {
        if (up) return lost.delete(role) && add('log', `Redis is back (${role})`);
        lost.add(role);
        add('error', `Redis was lost (${role}): ${reason ?? 'no answer'}`);
      }),
      events.on('policy', ({ summary }) => add('log', summary)),
      events.on('notice', ({ severity, message }) => severity !== 'log' && add(severity, message)),
    ];
    this.stop = () => subscriptions.forEach((unsubscribe) => unsubscribe());
  }
}
