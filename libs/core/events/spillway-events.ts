import { messageOf } from '../config/config-error.js';
import type { EventMap } from './event-map.js';

type Listener<Name extends keyof EventMap> = (event: EventMap[Name]) => unknown;

const MAX_REMEMBERED_NOTICES = 1000;

/** The one bus for state changes and request outcomes. A listener that throws or rejects harms nobody. */
export class SpillwayEvents {
  private readonly listeners = new Map<keyof EventMap, readonly Listener<never>[]>();
  private readonly noticed = new Set<string>();

  /** Subscribes, and returns the function that unsubscribes. */
  on<Name extends keyof EventMap>(name: Name, listener: Listener<Name>): () => void {
    this.listeners.set(name, [...(this.listeners.get(name) ?? []), listener]);
    return () => {
      this.listeners.set(name, this.listeners.get(name)?.filter((other) => other !== listener) ?? []);
    };
  }

  emit<Name extends keyof EventMap>(name: Name, event: EventMap[Name]): void {
    const listeners = this.listeners.get(name) as readonly Listener<Name>[] | undefined;
    if (listeners === undefined) return;
    for (const listener of listeners) {
      try {
        const result = listener(event);
        if (result instanceof Promise) result.catch((error: unknown) => this.listenerFailed(name, error));
      } catch (error) {
        this.listenerFailed(name, error);
      }
    }
  }

  /** Emits a notice, unless one about `topic` has gone out before. */
  noticeOnce(severity: EventMap['notice']['severity'], message: string, topic = message): void {
    if (this.noticed.has(topic) || this.noticed.size >= MAX_REMEMBERED_NOTICES) return;
    this.noticed.add(topic);
    this.emit('notice', { severity, message });
  }

  private listenerFailed(name: keyof EventMap, error: unknown): void {
    this.noticeOnce(
      'error',
      `A listener for '${name}' events failed: ${messageOf(error)}`,
      `listener ${name}`,
    );
  }
}
