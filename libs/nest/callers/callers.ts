import type { ExecutionContext } from '@nestjs/common';
import { messageOf } from '../../core/config/config-error.js';
import type { SpillwayEvents } from '../../core/events/spillway-events.js';
import type { FromRequest, Settings } from '../options.js';
import { AddressKeys } from './address.js';
import { keyText } from './caller-key.js';

/** What we read of a request, on any platform or transport. */
export interface CallerRequest {
  ip?: string | undefined;
  user?: unknown;
  headers?: Record<string, string | string[] | undefined>;
  socket?: { remoteAddress?: string | undefined } | undefined;
}

/** Callers on a Unix socket, or on one that has already closed. */
const NO_ADDRESS = 'unknown';

const UNTRUSTED_PROXY =
  'Requests carry X-Forwarded-For but the app trusts no proxy, so callers are told apart by the address ' +
  "that connected. Behind a proxy, set Express's 'trust proxy' or Fastify's trustProxy to that proxy.";
const UNKNOWN_USER =
  'req.user has no id, userId or sub, so its requests are counted by address and never cached per user. ' +
  'Set the `user` option to say who it is.';

/** Says who is calling. */
export class Callers {
  readonly addresses: AddressKeys;
  private readonly readers: Map<string, FromRequest<unknown>>;

  constructor(
    { user, dimensions, limiter }: Settings,
    private readonly events: SpillwayEvents,
  ) {
    this.addresses = new AddressKeys(limiter.ipv6Prefix);
    this.readers = new Map(Object.entries({ ...dimensions, user: user ?? ((req) => this.userOf(req)) }));
  }

  /** Whether the module knows how to read this dimension, so that its rules need no `key`. */
  knows(dimension: string): boolean {
    return dimension === 'ip' || dimension === 'total' || this.readers.has(dimension);
  }

  /** The address under the app's own trust-proxy setting, as a key. */
  addressOf(req: CallerRequest): string {
    const { ip } = req;
    if (req.headers?.['x-forwarded-for'] !== undefined && ip === req.socket?.remoteAddress) {
      this.events.noticeOnce('warn', UNTRUSTED_PROXY);
    }
    return this.addresses.keyOf(ip) ?? this.addresses.keyOf(req.socket?.remoteAddress) ?? NO_ADDRESS;
  }

  /** The caller's value for `user` or a custom dimension, if it has one. */
  valueOf(dimension: string, req: CallerRequest, context: ExecutionContext): string | undefined {
    const reader = this.readers.get(dimension);
    return reader && this.read(reader, dimension, req, context, true);
  }

  /** A callback that throws names nobody. Before the app's guards that is usual, so it is not `reported`. */
  read(
    reader: FromRequest<unknown>,
    dimension: string,
    req: CallerRequest,
    context: ExecutionContext,
    reported: boolean,
  ): string | undefined {
    try {
      const value = reader(req, context);
      if (!(value instanceof Promise)) return keyText(value);
      value.catch(() => {});
      throw new TypeError('it returned a promise, and must return the key itself');
    } catch (error) {
      if (!reported) return undefined;
      // Other errors' messages may quote the request.
      const why = error instanceof TypeError ? messageOf(error) : 'it threw';
      this.events.noticeOnce(
        'warn',
        `The key of '${dimension}' failed, so the address counts: ${why}`,
        dimension,
      );
      return undefined;
    }
  }

  private userOf({ user }: CallerRequest): string | undefined {
    if (user === undefined || user === null || user === false) return undefined;
    const { id, userId, sub } = user as Record<string, unknown>;
    const text = typeof user === 'object' ? (keyText(id) ?? keyText(userId) ?? keyText(sub)) : keyText(user);
    if (text === undefined) this.events.noticeOnce('warn', UNKNOWN_USER);
    return text;
  }
}
