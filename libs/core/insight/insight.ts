import type { SpillwayEvents } from '../events/spillway-events.js';
import { MemoryStore } from '../policy/store/memory-store.js';
import { ignoreOutage, type Store } from '../policy/store/store.js';
import { AffectedCallers } from './affected-callers.js';
import { History } from './history.js';
import { RecentEvents } from './recent-events.js';
import { ReportBoard, type InstanceReport } from './report-board.js';
import { Tally } from './tally.js';
import { Timeline } from './timeline.js';
import { addTraffic, noTraffic, sumOf, TrafficMeter } from './traffic-meter.js';

const CALLERS_REPORTED = 30;
const SWEEP_EVERY_TICKS = 600;

type Measured = 'v' | 'startedAt' | 'at' | 'traffic' | 'callers' | 'events';

interface InsightParts {
  store: Store;
  events: SpillwayEvents;
  /** The part of this instance's report that comes from elsewhere. */
  describe: () => Omit<InstanceReport, Measured>;
  /** Whether a limited request to this route is sure to be refused. */
  refuses: (route: string) => boolean;
}

/** Watches this instance's traffic, shares it with the fleet every second, and reads the fleet's. */
export class Insight {
  readonly tally = new Tally();
  readonly history: History;
  private readonly meter = new TrafficMeter(this.tally);
  private readonly callers: AffectedCallers;
  private readonly recentEvents: RecentEvents;
  private readonly board: ReportBoard;
  private readonly timeline: Timeline;
  /** What the dashboard falls back on while the store is away. */
  private readonly ownTimeline: Timeline;
  private readonly subscriptions: (() => void)[];
  private readonly startedAt: number;
  private tickedAt: number;
  private ticks = 0;

  constructor(private readonly parts: InsightParts) {
    const { store, events } = parts;
    const clock = () => store.now();
    this.startedAt = this.tickedAt = clock();
    this.history = new History(store);
    this.callers = new AffectedCallers(clock, parts.refuses);
    this.recentEvents = new RecentEvents(events, clock);
    this.board = new ReportBoard(store);
    this.timeline = new Timeline(store);
    this.ownTimeline = new Timeline(new MemoryStore(clock));
    this.subscriptions = [
      this.recentEvents.stop,
      events.on('request', (event) => this.tally.countRequest(event)),
      events.on('denied', (event) => this.callers.count(event)),
      events.on('limit', (event) => {
        this.tally.countLimit(event);
        this.callers.count(event);
      }),
    ];
  }

  /** Call it as each second of the store's clock begins. */
  async tick(): Promise<void> {
    const counted = this.storeCounts();
    // Reading drops the reports of crashed instances, which would pile up if nobody opened the dashboard.
    const swept = this.ticks++ % SWEEP_EVERY_TICKS === 0 && this.board.read();
    await Promise.all([counted, swept, this.board.post(this.report())]).catch(ignoreOutage);
  }

  /** The fleet's reports and timeline, or this instance's `alone` while the store is away. */
  async read() {
    const own = this.report();
    const fleet = await Promise.all([this.board.read(), this.timeline.read()]).catch(ignoreOutage);
    if (fleet === undefined) return { alone: true, reports: [own], timeline: await this.ownTimeline.read() };
    return {
      alone: false,
      reports: [own, ...fleet[0].filter(({ id }) => id !== own.id)],
      timeline: fleet[1],
    };
  }

  async stop(): Promise<void> {
    for (const unsubscribe of this.subscriptions) unsubscribe();
    const leaving = [this.storeCounts(), this.history.flush(), this.board.withdraw(this.parts.describe().id)];
    await Promise.all(leaving).catch(ignoreOutage);
  }

  private async storeCounts(): Promise<void> {
    const now = this.parts.store.now();
    const routes = this.meter.advance(Math.max(0, now - this.tickedAt));
    const [from, to] = [Math.round(this.tickedAt / 1000), Math.round(now / 1000)];
    this.tickedAt = now;
    const { answers } = [...routes.values()].reduce((sum, one) => addTraffic(sum, one), noTraffic());
    await Promise.all([
      this.ownTimeline.add(from, to, answers),
      this.timeline.add(from, to, answers),
      this.history.add(Array.from(routes, ([route, traffic]) => [route, sumOf(traffic.answers)])),
    ]);
  }

  private report(): InstanceReport {
    return {
      v: 1,
      ...this.parts.describe(),
      startedAt: this.startedAt,
      at: this.parts.store.now(),
      traffic: this.meter.rates(),
      callers: this.callers.top(CALLERS_REPORTED),
      events: this.recentEvents.list,
    };
  }
}
