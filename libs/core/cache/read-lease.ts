import type { Fleet } from '../redis/fleet.js';
import type { Clock } from '../time/clock.js';
import { LEASE_MS } from './redis-tier.js';

const REVOKE = 'cache-revoke';
const REVOKED = 'cache-revoked';
/** Our lease ends a little before Redis thinks it does, in case the two clocks run at different speeds. */
const TRUSTED_PART = 0.95;

/**
 * The right to answer from local copies without asking Redis. An invalidation is acknowledged only when
 * every holder has given its lease up or has run out of it, so a lost message costs time, never truth.
 */
export class ReadLease {
  private until = 0;
  private revocations = 0;
  private requests = 0;
  private readonly awaited = new Map<number, (holder: string) => void>();

  constructor(
    private readonly fleet: Fleet,
    private readonly clock: Clock,
    private readonly onRevoked: () => void,
  ) {
    fleet.on<number>(REVOKE, (request, from) => {
      this.drop();
      fleet.publish(REVOKED, [from, request]);
    });
    fleet.on<[string, number]>(REVOKED, ([to, request], holder) => {
      if (to === fleet.instanceId) this.awaited.get(request)?.(holder);
    });
  }

  held(now: number): boolean {
    return now < this.until;
  }

  /** Call before asking Redis for a lease; call what it returns when Redis has granted one. */
  request(): () => void {
    const { revocations } = this;
    const until = this.clock() + LEASE_MS * TRUSTED_PART;
    return () => {
      if (revocations === this.revocations) this.until = until;
    };
  }

  drop(): void {
    this.until = 0;
    this.revocations++;
    this.onRevoked();
  }

  /** `holders` maps each instance to the milliseconds left of its lease. */
  async revoke(holders: Map<string, number>): Promise<void> {
    if (holders.size === 0) return;
    const request = ++this.requests;
    let timer: NodeJS.Timeout | undefined;
    await new Promise<void>((resolve) => {
      timer = setTimeout(resolve, Math.min(LEASE_MS, Math.max(...holders.values())));
      this.awaited.set(request, (holder) => {
        holders.delete(holder);
        if (holders.size === 0) resolve();
      });
      this.fleet.publish(REVOKE, request);
    });
    clearTimeout(timer);
    this.awaited.delete(request);
  }
}
