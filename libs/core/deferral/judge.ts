import { decisiveRefusal, holdMsOf, type Check } from '../limiter/check.js';
import type { LimitEngine } from '../limiter/engine.js';
import { digest } from '../limiter/stored-key.js';
import type { DeferralHost } from './host.js';
import { laneOf, retryMsOf } from './lanes.js';
import type { Ruling, WaitingJob } from './ledger/ledger.js';
import type { Sealer } from './sealer.js';
import { ticketSchema } from './stored.js';

/** Drawn at random below this, so that an instance that cannot run a request is not always the first to look. */
const ASIDE_MS = 1000;

export interface LaneRulings {
  rulings: Ruling[];
  /** Until the lane's next permit. */
  waitMs: number;
}

type Readable = { id: string; checks: Check[] };

/** Puts the requests at the head of a lane to their limits, in order. */
export class Judge {
  constructor(
    private readonly engine: LimitEngine,
    private readonly sealer: Sealer,
    private readonly host: DeferralHost,
    /** Gets the function that gives back the `concurrency` slots taken for a request. */
    private readonly onSlots: (id: string, release: () => void) => void,
  ) {}

  async rule(lane: string, jobs: readonly WaitingJob[]): Promise<LaneRulings> {
    const result: LaneRulings = { rulings: [], waitMs: 0 };
    const readable: Readable[] = [];
    for (const job of jobs) {
      const checks = this.read(job);
      if (Array.isArray(checks)) readable.push({ id: job.id, checks });
      else setAside(job.id, `${job.route}|${checks}`, checks, lane, result);
    }

    // Deciding together keeps the order only among equal costs: a cheaper request would slip past.
    const costs = ({ checks }: Readable) => checks.map(({ cost }) => cost).join();
    const differing = readable.findIndex((job) => costs(job) !== costs(readable[0]!));
    const together = differing === -1 ? readable : readable.slice(0, differing);
    await Promise.all(together.map((job) => this.decide(lane, job, result)));
    return result;
  }

  private async decide(lane: string, { id, checks }: Readable, result: LaneRulings): Promise<void> {
    // Meters of its own keep the engine from merging it into the run of an earlier request.
    const own = checks.map((check) => ({ ...check, meter: { ...check.meter } }));
    const { allowed, readings } =
      own.length > 0 ? await this.engine.decide(own) : { allowed: true, readings: [] };
    if (allowed) {
      const release = this.engine.hold(readings);
      if (release) this.onSlots(id, release);
      result.rulings.push({ id, waitMs: holdMsOf(readings) });
      return;
    }
    const refusal = decisiveRefusal(readings);
    if (refusal.reason === 'cost') {
      return setAside(id, id, 'Its cost is more than its limit now allows at once.', lane, result);
    }
    const waitMs = retryMsOf(refusal);
    if (laneOf(refusal.check) === lane) result.waitMs = Math.max(result.waitMs, waitMs);
    else result.rulings.push({ id, lane: laneOf(refusal.check), waitMs });
  }

  /** Its checks, or why this instance cannot run it. */
  private read({ route, ticket }: WaitingJob): Check[] | string {
    try {
      const { keyId, owed } = ticketSchema.parse(JSON.parse(ticket));
      if (!this.sealer.knows(keyId)) return 'No instance has the secret that it was sealed with.';
      if (!this.host.hasRoute(route)) return 'No instance has its route.';
      return this.host.checksFor(route, owed);
    } catch {
      // Also for a rule that only another version knows. One such request must not stop the drain.
      return 'No instance can read the format that it was stored in.';
    }
  }
}

/** A request that cannot run here waits where it holds nobody up, and says why if it expires there. */
function setAside(id: string, group: string, reason: string, lane: string, result: LaneRulings): void {
  const aside = `aside:${digest(group)}`;
  result.rulings.push({ id, lane: aside, waitMs: 0, reason });
  if (aside === lane) result.waitMs = (ASIDE_MS * (1 + Math.random())) / 2;
}
