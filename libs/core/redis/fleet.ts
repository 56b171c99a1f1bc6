import { randomBytes } from 'node:crypto';
import { EventEmitter } from 'node:events';
import { messageOf } from '../config/config-error.js';
import type { SpillwayEvents } from '../events/spillway-events.js';
import { RedisLink } from './redis-link.js';
import { openClient, type RedisClient, type RedisTarget } from './target.js';

/** No request waits on this link, so it can be more patient than the limiter's. */
const DEADLINE_MS = 1000;
/** Silence is noticed only while an answer is due, and a subscriber asks for none by itself. */
const PING_EVERY_MS = 5000;

/**
 * Messages between the instances of one namespace, over Redis pub/sub. A message can be lost, so it should
 * only say that something in Redis is worth reading again. Without Redis the fleet is this instance alone.
 */
export class Fleet {
  readonly instanceId = randomBytes(6).toString('hex');
  /** For state that the whole fleet shares. */
  readonly link: RedisLink | undefined;
  private readonly channel: string;
  private readonly topics = new EventEmitter().setMaxListeners(0);
  private pinging: NodeJS.Timeout | undefined;
  private readonly subscriber: Promise<RedisClient> | undefined;

  constructor(
    target: RedisTarget | undefined,
    readonly namespace: string,
    private readonly events: SpillwayEvents,
  ) {
    this.channel = `spillway:${namespace}:fleet`;
    if (target === undefined) return;
    this.link = new RedisLink({
      target,
      role: 'fleet',
      deadlineMs: DEADLINE_MS,
      events,
      probe: (c) => c.ping(),
    });
    this.subscriber = this.subscribe(target);
  }

  /** Tells the other instances, if Redis is there. */
  publish(topic: string, payload: unknown = null): void {
    if (!this.link?.up) return;
    const message = JSON.stringify([this.instanceId, topic, payload]);
    this.link.run((client) => client.publish(this.channel, message)).catch(() => {});
  }

  /** Hears the other instances. */
  on<Payload>(topic: string, listener: (payload: Payload, from: string) => void): void {
    this.topics.on(topic, listener);
  }

  async close(): Promise<void> {
    await this.link?.close();
    (await this.subscriber)?.disconnect();
    clearInterval(this.pinging);
  }

  private async subscribe(target: RedisTarget): Promise<RedisClient> {
    const client = await openClient(target, 'patient');
    // The link reports outages; this connection only has to outlive them.
    client.on('error', () => {});
    client.on('message', (_channel: string, message: string) => this.receive(message));
    client.on('ready', () => {
      client.subscribe(this.channel).catch((error: unknown) => {
        if (!this.link?.up) return;
        this.events.noticeOnce(
          'warn',
          `Cannot subscribe to ${this.channel}: ${messageOf(error)}`,
          'subscribe',
        );
      });
    });
    const ping = () => {
      if (client.status === 'ready') client.ping().catch(() => {});
    };
    this.pinging = setInterval(ping, PING_EVERY_MS).unref();
    return client;
  }

  private receive(message: string): void {
    try {
      const [from, topic, payload] = JSON.parse(message) as [string, string, unknown];
      if (from !== this.instanceId) this.topics.emit(topic, payload, from);
    } catch (error) {
      this.events.noticeOnce('warn', `Ignored a message on ${this.channel}: ${messageOf(error)}`, 'message');
    }
  }
}
