import { z } from 'zod';
import type { SpillwayEvents } from '../events/spillway-events.js';
import type { Fleet } from '../redis/fleet.js';
import type { RedisLink } from '../redis/redis-link.js';
import type { Clock } from '../time/clock.js';

export interface Override {
  degraded: boolean;
  /** On this instance's clock. Absent: until it is dropped. */
  expiresAtMs: number | undefined;
}

const TOPIC = 'features';
const recordSchema = z.object({ v: z.literal(1), degraded: z.boolean() });

/** Operators' overrides: one Redis key a feature, whose TTL is the override's expiry, and a local copy. */
export class Overrides {
  private readonly local = new Map<string, Override>();
  private readonly unwritten = new Set<string>();
  /** Counts local changes, so that a slow read or write cannot undo a newer one. */
  private readonly versions = new Map<string, number>();
  private stale = true;

  constructor(
    private readonly fleet: Fleet,
    private readonly events: SpillwayEvents,
    private readonly clock: Clock,
    private readonly features: { names(): Iterable<string>; changed(): void },
  ) {
    for (const topic of [TOPIC, 'resync']) fleet.on(topic, () => void this.refresh());
  }

  get(feature: string): Override | undefined {
    const override = this.local.get(feature);
    return override?.expiresAtMs !== undefined && this.clock() >= override.expiresAtMs ? undefined : override;
  }

  /** Applies at once. The promise rejects if Redis is away, and may be ignored: `catchUp` writes it later. */
  set(feature: string, override: Override | undefined): Promise<void> {
    this.versions.set(feature, (this.versions.get(feature) ?? 0) + 1);
    this.apply(feature, override);
    if (!this.fleet.link) return Promise.resolve();
    this.unwritten.add(feature);
    const written = this.write(this.fleet.link, feature);
    written.catch(() => {
      const message = `The override of '${feature}' holds on this instance alone until Redis is back`;
      this.events.emit('notice', { severity: 'warn', message });
    });
    return written;
  }

  /** Reads every override again. It never rejects. */
  refresh(): Promise<void> {
    this.stale = true;
    return this.catchUp();
  }

  /** Makes the writes and reads that an outage left undone. It never rejects. */
  async catchUp(): Promise<void> {
    const { link } = this.fleet;
    if (!link) return;
    const names = this.stale ? [...this.features.names()] : [];
    this.stale = false;
    await Promise.all([
      ...[...this.unwritten].map((feature) => this.write(link, feature)),
      ...names.filter((feature) => !this.unwritten.has(feature)).map((feature) => this.read(link, feature)),
    ]).catch(() => (this.stale = true));
  }

  private apply(feature: string, override: Override | undefined): void {
    if (override) this.local.set(feature, override);
    else this.local.delete(feature);
    this.features.changed();
  }

  private key(feature: string): string {
    return `spillway:${this.fleet.namespace}:feature:${feature}`;
  }

  private async write(link: RedisLink, feature: string): Promise<void> {
    const version = this.versions.get(feature);
    const key = this.key(feature);
    await link.run<unknown>((client) => {
      const override = this.get(feature);
      if (!override) return client.del(key);
      const record = JSON.stringify({ v: 1, degraded: override.degraded });
      if (override.expiresAtMs === undefined) return client.set(key, record);
      return client.set(key, record, 'PX', Math.max(1, Math.ceil(override.expiresAtMs - this.clock())));
    });
    if (version === this.versions.get(feature)) this.unwritten.delete(feature);
    this.fleet.publish(TOPIC);
    // Another instance may have written just after, while reads here were held back.
    this.stale = true;
  }

  private async read(link: RedisLink, feature: string): Promise<void> {
    const version = this.versions.get(feature);
    const key = this.key(feature);
    const [text, ttlMs] = await link.run((client) => Promise.all([client.get(key), client.pttl(key)]));
    if (version !== this.versions.get(feature)) return;
    // A TTL of -2: the key expired between the two commands.
    if (text === null || ttlMs === -2) return this.apply(feature, undefined);
    try {
      const { degraded } = recordSchema.parse(JSON.parse(text));
      this.apply(feature, { degraded, expiresAtMs: ttlMs < 0 ? undefined : this.clock() + ttlMs });
    } catch {
      this.events.noticeOnce('warn', `Ignored ${key}: this version of Spillway cannot read its format`);
    }
  }
}
