import type { EventMap } from '../events/event-map.js';
import type { SpillwayEvents } from '../events/spillway-events.js';
import type { Fleet } from '../redis/fleet.js';

const TOPIC = 'job-ended';

/** Spreads the news that a request has ended to whoever waits for it, on any instance. */
export class Endings {
  private readonly waiters = new Map<string, Set<() => void>>();

  constructor(
    private readonly fleet: Fleet,
    private readonly events: SpillwayEvents,
  ) {
    fleet.on<string>(TOPIC, (id) => this.wake(id));
  }

  announce(job: EventMap['job']): void {
    this.events.emit('job', job);
    this.spread(job.id);
  }

  spread(id: string): void {
    this.wake(id);
    this.fleet.publish(TOPIC, id);
  }

  /** Resolves on the news, which can be lost, or after `maxMs`. */
  wait(id: string, maxMs: number): { ended: Promise<void>; stop(): void } {
    let stop!: () => void;
    const ended = new Promise<void>((resolve) => {
      const waiters = this.waiters.get(id) ?? new Set();
      const timer = setTimeout(() => stop(), maxMs);
      stop = () => {
        clearTimeout(timer);
        if (waiters.delete(stop) && waiters.size === 0) this.waiters.delete(id);
        resolve();
      };
      this.waiters.set(id, waiters.add(stop));
    });
    return { ended, stop };
  }

  wakeAll(): void {
    for (const id of this.waiters.keys()) this.wake(id);
  }

  private wake(id: string): void {
    for (const stop of this.waiters.get(id) ?? []) stop();
  }
}
