import { z } from 'zod';
import type { SpillwayEvents } from '../events/spillway-events.js';
import type { Fleet } from '../redis/fleet.js';
import { lua as redisLua } from '../redis/lua.generated.js';
import type { RedisLink } from '../redis/redis-link.js';
import { Script } from '../redis/script.js';
import type { Clock } from '../time/clock.js';
import { lua } from './lua.generated.js';

export interface Override {
  degraded: boolean;
  /** On this instance's clock. Absent: until it is dropped. */
  expiresAtMs: number | undefined;
}

const TOPIC = 'features';
const SYNC = new Script(`${redisLua.clock}\n${lua.sync}`);

/** The last change to a feature, with its times on Redis's clock. Without `degraded`, it dropped the override. */
const changeSchema = z.object({
  v: z.literal(1),
  at: z.int(),
  degraded: z.boolean().optional(),
  expiresAt: z.number().optional(),
});
type Change = z.infer<typeof changeSchema>;

/**
 * Operators' overrides. Each instance and Redis hold the last change to each feature, and the later one wins
 * whenever they meet. So a change outlives an outage, a lost message, and a Redis that forgets it.
 */
export class Overrides {
  private readonly known = new Map<string, { change: Change; override: Override | undefined }>();
  private redisAheadMs = 0;

  constructor(
    private readonly fleet: Fleet,
    private readonly events: SpillwayEvents,
    private readonly clock: Clock,
    private readonly features: { has(name: string): boolean; changed(): void },
  ) {
    fleet.on(TOPIC, () => void this.catchUp());
  }

  get(feature: string): Override | undefined {
    const override = this.known.get(feature)?.override;
    return override?.expiresAtMs !== undefined && this.clock() >= override.expiresAtMs ? undefined : override;
  }

  /** Applies at once. The promise rejects if Redis is away, and may be ignored: `catchUp` writes it later. */
  set(feature: string, override: Override | undefined): Promise<void> {
    const { fleet, redisAheadMs } = this;
    const lastAt = this.known.get(feature)?.change.at ?? 0;
    const at = Math.max(Math.floor(this.clock() + redisAheadMs), lastAt + 1);
    const expiresAt = override?.expiresAtMs && Math.round(override.expiresAtMs + redisAheadMs);
    this.known.set(feature, { change: { v: 1, at, degraded: override?.degraded, expiresAt }, override });
    this.features.changed();
    if (!fleet.link) return Promise.resolve();
    const written = this.sync(fleet.link).then(() => fleet.publish(TOPIC));
    written.catch(() => {
      const message = `The override of '${feature}' holds on this instance alone until Redis is back`;
      this.events.emit('notice', { severity: 'warn', message });
    });
    return written;
  }

  /** Call it every second, since a message can be lost. It never rejects. */
  async catchUp(): Promise<void> {
    if (this.fleet.link) await this.sync(this.fleet.link).catch(() => {});
  }

  private async sync(link: RedisLink): Promise<void> {
    const key = `spillway:${this.fleet.namespace}:features`;
    const own = [...this.known].flatMap(([name, { change }]) => [name, change.at, JSON.stringify(change)]);
    const [now, stored] = (await link.run((client) => SYNC.run(client, [key], own))) as [number, Buffer[]];
    this.redisAheadMs = now - this.clock();
    for (let at = 0; at < stored.length; at += 2) this.adopt(String(stored[at]), String(stored[at + 1]));
  }

  private adopt(feature: string, text: string): void {
    const change = readChange(text);
    if (change === undefined) {
      const message = `Ignored the override of '${feature}': this version of Spillway cannot read its format`;
      return this.events.noticeOnce('warn', message);
    }
    const own = this.known.get(feature)?.change;
    if (own && (own.at > change.at || JSON.stringify(own) === text)) return;
    const { degraded, expiresAt } = change;
    const expiresAtMs = expiresAt && expiresAt - this.redisAheadMs;
    this.known.set(feature, {
      change,
      override: degraded === undefined ? undefined : { degraded, expiresAtMs },
    });
    this.features.changed();
    if (this.get(feature) && !this.features.has(feature)) {
      const message = `'${feature}' has an override, but is not a feature of this app. Set it to auto to drop that.`;
      this.events.noticeOnce('warn', message);
    }
  }
}

function readChange(text: string): Change | undefined {
  try {
    return changeSchema.parse(JSON.parse(text));
  } catch {
    return undefined;
  }
}
