import type { Level, RedisRole } from '../events/event-map.js';
import { readRecord, type Store } from '../policy/store/store.js';
import type { AffectedCaller } from './affected-callers.js';
import type { RecentEvent } from './recent-events.js';
import type { Traffic } from './traffic-meter.js';

const KEY = 'reports';
/** An instance that crashed is shown as silent for this long, and then dropped. */
const FORGET_AFTER_MS = 60_000;

/** What an instance says of itself, every second. */
export interface InstanceReport {
  v: 1;
  id: string;
  host: string;
  pid: number;
  startedAt: number;
  at: number;
  level: Level;
  signals: Readonly<Record<string, number>>;
  shedding: boolean;
  redis: Partial<Record<RedisRole, boolean>>;
  degraded: string[];
  /** Equal on instances that enforce the same file and overrides. */
  policyDigest: string;
  policyError?: string;
  /** Per second, for each busy route. */
  traffic: Record<string, Traffic>;
  callers: AffectedCaller[];
  events: readonly RecentEvent[];
}

/** Where instances post their reports, so that any of them can answer for the fleet. */
export class ReportBoard {
  constructor(private readonly store: Store) {}

  post(report: InstanceReport): Promise<void> {
    return this.store.write(KEY, { [report.id]: JSON.stringify(report) }, FORGET_AFTER_MS);
  }

  async withdraw(id: string): Promise<void> {
    const text = await this.store.readField(KEY, id);
    if (text !== undefined) await this.store.remove(KEY, id, text);
  }

  /** Reads every report, and takes down those of instances that are long gone. */
  async read(): Promise<InstanceReport[]> {
    const reports: InstanceReport[] = [];
    for (const [id, text] of Object.entries(await this.store.read(KEY))) {
      const report = readRecord<InstanceReport>(text, 1);
      if (report === undefined) continue;
      if (this.store.now() - report.at < FORGET_AFTER_MS) reports.push(report);
      else await this.store.remove(KEY, id, text);
    }
    return reports;
  }
}
