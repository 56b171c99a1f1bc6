import { createServer, request, type IncomingMessage, type Server } from 'node:http';
import type { Socket } from 'node:net';
import { duplexPair } from 'node:stream';
import type { DeferralHost } from '../../core/deferral/host.js';
import type { OwedCheck, StoredRequest, StoredResponse } from '../../core/deferral/stored.js';
import type { Check } from '../../core/limiter/check.js';
import { MeterCache } from '../../core/limiter/meter-cache.js';
import { budgetOf } from '../limits/limit.js';
import type { SpillwayRuntime } from '../runtime.js';
import { storedResponse } from './job-answers.js';

/** A handler that has not answered by then is taken to be lost. */
export const MAX_RUN_MS = 300_000;

/** The request was within the real server's limit on headers, whatever that is. */
const MAX_HEADER_BYTES = 1024 * 1024;

/**
 * Runs stored requests through the whole app. They arrive at a server of our own that listens nowhere,
 * over a pair of streams, so no client can pose as one.
 */
export class Replayer implements DeferralHost {
  private readonly server: Server;

  constructor(private readonly runtime: SpillwayRuntime) {
    const options = { maxHeaderSize: MAX_HEADER_BYTES, requireHostHeader: false };
    this.server = createServer(options, (req, res) => runtime.gate.replay(req, res));
  }

  hasRoute(route: string): boolean {
    return this.runtime.routes.named(route) !== undefined;
  }

  overloaded(): boolean {
    return this.runtime.admission.shedding;
  }

  /** A limit that has since been removed is no longer owed, and one that has changed is owed as it is now. */
  checksFor(route: string, owed: readonly OwedCheck[]): Check[] {
    return this.runtime.routes.named(route)!.plan.limits.flatMap(({ limit, meters }) => {
      const own = owed.filter(({ meter }) => meter.startsWith(`${budgetOf(limit)}|`));
      if (own.length === 0) return [];
      const current = meters instanceof MeterCache ? meters.get(own.map(({ rule }) => rule)) : meters;
      return current
        .filter((meter) => !meter.strict)
        .map((meter) => {
          const { key, cost } = own.find((check) => check.meter === meter.id) ?? own[0]!;
          return { meter, key, cost };
        });
    });
  }

  async replay({
    method,
    url,
    headers,
    remoteAddress,
    encrypted,
    body,
  }: StoredRequest): Promise<StoredResponse> {
    const [near, far] = duplexPair();
    const same = () => far;
    Object.assign(far, { remoteAddress, encrypted, setTimeout: same, setNoDelay: same, setKeepAlive: same });
    far.once('close', () => setImmediate(() => near.push(null)));
    this.server.emit('connection', far);
    const timer = setTimeout(
      () => near.destroy(new Error(`still running after ${MAX_RUN_MS} ms`)),
      MAX_RUN_MS,
    );
    try {
      const response = await new Promise<IncomingMessage>((resolve, reject) => {
        const framing = body.length > 0 || method !== 'GET' ? ['Content-Length', String(body.length)] : [];
        const options = {
          method,
          path: url,
          headers: [...headers, ...framing],
          maxHeaderSize: MAX_HEADER_BYTES,
        };
        request({ ...options, createConnection: () => near as Socket }, resolve)
          .on('error', reject)
          .end(body);
      });
      return storedResponse(response.statusCode!, response.headers, await this.read(response));
    } finally {
      clearTimeout(timer);
      near.destroy();
      far.destroy();
    }
  }

  /** Reads to the end, but keeps nothing of a body that is over the bound. */
  private async read(response: IncomingMessage): Promise<Buffer | undefined> {
    const chunks: Buffer[] = [];
    let room = this.runtime.options.defer.maxBodyBytes;
    for await (const chunk of response as AsyncIterable<Buffer>) {
      room -= chunk.length;
      if (room >= 0) chunks.push(chunk);
    }
    return room >= 0 ? Buffer.concat(chunks) : undefined;
  }
}
