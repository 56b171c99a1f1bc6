import { messageOf } from '../config/config-error.js';
import type { RedisRole } from '../events/event-map.js';
import type { SpillwayEvents } from '../events/spillway-events.js';
import { monotonicClock, untilNextSecondMs } from '../time/clock.js';
import { isCluster, openClient, type RedisClient, type RedisTarget } from './target.js';
import { Watchdog } from './watchdog.js';

export class RedisUnavailableError extends Error {
  override readonly name = 'RedisUnavailableError';
}

export interface LinkOptions {
  target: RedisTarget;
  role: RedisRole;
  deadlineMs: number;
  events: SpillwayEvents;
  /** Runs every second. The breaker closes only when it succeeds, so it should need what real commands need. */
  probe: (client: RedisClient) => Promise<unknown>;
}

const FIRST_CONTACT_MS = 1000;
const PROBE_WHILE_DOWN_MS = 100;

/** A connection with a deadline on every command, and a breaker that stops asking once one has failed. */
export class RedisLink {
  readonly cluster: boolean;
  /** Settles when Redis first answers or fails, and after a second at most. */
  readonly contacted: Promise<void>;
  state: 'connecting' | 'up' | 'down' | 'closed' = 'connecting';
  private readonly opened: Promise<void>;
  private readonly watchdog = new Watchdog();
  private readonly firstContact = { leftMs: FIRST_CONTACT_MS, expire: () => this.trip('no answer at start') };
  private client: RedisClient | undefined;
  private probeTimer: NodeJS.Timeout | undefined;
  private probing = false;
  private gathering = false;
  private markContacted!: () => void;

  constructor(private readonly options: LinkOptions) {
    this.cluster = isCluster(options.target);
    this.contacted = new Promise((resolve) => (this.markContacted = resolve));
    this.watchdog.watch(this.firstContact);
    this.opened = this.open().catch((error: unknown) => this.trip(messageOf(error)));
  }

  get up(): boolean {
    return this.state === 'up';
  }

  /** Rejects with `RedisUnavailableError` if the breaker is open, or `send` fails or is late. */
  run<T>(send: (client: RedisClient) => Promise<T>, deadlineMs = this.options.deadlineMs): Promise<T> {
    if (this.state === 'connecting') return this.contacted.then(() => this.run(send, deadlineMs));
    if (this.state !== 'up') return Promise.reject(new RedisUnavailableError('Redis is unavailable'));
    return this.attempt(send, deadlineMs);
  }

  /** Holds commands back until the returned function is called. They then go out in one write to each node. */
  holdWrites(): () => void {
    const client = this.up ? this.client : undefined;
    const nodes = client === undefined ? [] : 'nodes' in client ? client.nodes('master') : [client];
    const sockets = nodes.flatMap(({ status, stream }) => (status === 'ready' ? [stream] : []));
    for (const socket of sockets) socket.cork();
    return () => sockets.forEach((socket) => socket.uncork());
  }

  /** Holds commands back until the end of this event-loop turn. */
  gatherWrites(): void {
    if (this.gathering) return;
    this.gathering = true;
    const release = this.holdWrites();
    setImmediate(() => {
      this.gathering = false;
      release();
    });
  }

  async close(): Promise<void> {
    this.state = 'closed';
    clearTimeout(this.probeTimer);
    this.watchdog.expireAll();
    this.markContacted();
    await this.opened;
    this.client?.disconnect();
  }

  private async open(): Promise<void> {
    const client = await openClient(this.options.target, 'fail-fast');
    this.client = client;
    client.on('ready', () => void this.probe());
    client.on('error', (error: NodeJS.ErrnoException) => this.trip(error.message || String(error.code)));
    client.on('close', () => this.trip('the connection closed'));
  }

  private attempt<T>(send: (client: RedisClient) => Promise<T>, deadlineMs: number): Promise<T> {
    return new Promise((resolve, reject) => {
      let late = false;
      const fail = (reason: string) => {
        this.watchdog.release(watched);
        if (late) return;
        late = true;
        this.trip(reason);
        reject(new RedisUnavailableError(`Redis is unavailable: ${reason}`));
      };
      const watched = { leftMs: deadlineMs, expire: () => fail(`no answer within ${deadlineMs} ms`) };
      const answer = send(this.client!);
      this.watchdog.watch(watched);
      answer.then(
        (value) => {
          this.watchdog.release(watched);
          resolve(value);
        },
        (error: unknown) => fail(messageOf(error)),
      );
    });
  }

  /** One probe at a time, so that a frozen Redis is not sent a pile of them. */
  private async probe(): Promise<void> {
    if (this.probing || this.state === 'closed') return;
    this.probing = true;
    clearTimeout(this.probeTimer);
    let answer: Promise<unknown> = Promise.resolve();
    const deadlineMs = this.state === 'connecting' ? FIRST_CONTACT_MS : this.options.deadlineMs;
    try {
      await this.attempt((client) => (answer = this.reachEveryNode(client)), deadlineMs);
      this.change('up');
    } catch {
      await answer.catch(() => {});
    }
    this.probing = false;
    this.scheduleProbe();
  }

  private async reachEveryNode(client: RedisClient): Promise<void> {
    if ('nodes' in client) await Promise.all(client.nodes('master').map((node) => node.ping()));
    await this.options.probe(client);
  }

  private scheduleProbe(): void {
    clearTimeout(this.probeTimer);
    if (this.state === 'closed') return;
    // On the second, so that an idle process wakes once for all its links.
    const delayMs = this.up ? untilNextSecondMs(monotonicClock()) : PROBE_WHILE_DOWN_MS;
    this.probeTimer = setTimeout(() => void this.probe(), delayMs).unref();
  }

  private trip(reason: string): void {
    if (this.change('down', reason) && this.client) this.scheduleProbe();
  }

  private change(state: 'up' | 'down', reason?: string): boolean {
    if (this.state === state || this.state === 'closed') return false;
    this.state = state;
    this.watchdog.release(this.firstContact);
    this.markContacted();
    this.options.events.emit('redis', { role: this.options.role, up: state === 'up', reason });
    return true;
  }
}
