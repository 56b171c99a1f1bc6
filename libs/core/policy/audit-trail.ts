import type { SpillwayEvents } from '../events/spillway-events.js';
import { ignoreOutage, readRecord, type Store } from './store/store.js';

const KEY = 'audit';
export const AUDIT_ENTRIES_KEPT = 1000;

/** Who made a change. Everyone shares one token, so `by` is what they call themselves. */
export interface Author {
  by: string;
  address?: string;
  reason?: string;
}

export interface AuditEntry extends Author {
  v: 1;
  at: number;
  action: 'override' | 'undo' | 'expire' | 'feature' | 'reset' | 'queue';
  summary: string;
}

/** What operators changed, newest first. Each entry is logged too, which outlives the list and Redis. */
export class AuditTrail {
  constructor(
    private readonly store: Store,
    private readonly events: SpillwayEvents,
  ) {}

  async record(action: AuditEntry['action'], summary: string, author: Author): Promise<void> {
    const entry: AuditEntry = { v: 1, at: this.store.now(), action, summary, ...author };
    this.events.emit('notice', { severity: 'log', message: `Audit: ${JSON.stringify(entry)}` });
    await this.store.push(KEY, JSON.stringify(entry), AUDIT_ENTRIES_KEPT).catch(ignoreOutage);
  }

  async newest(count: number): Promise<AuditEntry[]> {
    return (await this.store.newest(KEY, count)).flatMap((text) => readRecord<AuditEntry>(text, 1) ?? []);
  }
}
