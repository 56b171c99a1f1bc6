import type { OutgoingHttpHeaders } from 'node:http';
import type { Load } from '../../core/cache/load.js';
import { meansGone } from '../../core/cache/spillway-cache.js';
import type { Maybe } from '../../core/limiter/check.js';
import { digest } from '../../core/limiter/stored-key.js';
import type { Answer } from '../answers/answer.js';
import type { Passage } from '../guard/passage.js';
import type { Outgoing } from '../platform/platform.js';
import type { CacheRung } from '../routes/route.js';
import type { SpillwayRuntime } from '../runtime.js';
import { cacheTags, versionHeaderOf } from './cache-key.js';
import {
  cachedAnswer,
  headersOfAnswer,
  matchesEtag,
  mayStore,
  notModified,
  unkeyedHeader,
} from './cacheable.js';

const settingCookies = new WeakSet<CacheRung>();

/** Watches one live answer: stores it if it is good, and puts a stored one in its place if it fails or is late. */
export class CacheFill {
  private readonly load: Load | undefined;
  private readonly before: OutgoingHttpHeaders;
  private readonly ifNoneMatch: string | undefined;
  private timer: NodeJS.Timeout | undefined;
  private answered = false;
  private preempted = false;

  constructor(
    private readonly runtime: SpillwayRuntime,
    private readonly passage: Passage,
    private readonly rung: CacheRung,
    private readonly key: string,
  ) {
    const { req, responder, exchange } = passage;
    this.before = responder.headers();
    this.ifNoneMatch = req.headers['if-none-match'];
    // A HEAD has no body to store.
    if (exchange.req.method === 'GET') this.load = runtime.cache.begin(key, cacheTags(passage, rung), rung);
    // Express would answer 304 by itself, and leave nothing to store.
    if (this.load) delete req.headers['if-none-match'];
  }

  watch(): void {
    const { responder, exchange } = this.passage;
    responder.inspect((outgoing) => this.inspect(outgoing));
    this.timer = setTimeout(() => void this.fallback('timeout'), this.rung.timeout);
    exchange.onClose(() => {
      clearTimeout(this.timer);
      const wroteForItself = !this.answered && this.sent;
      if (wroteForItself) this.load?.abandon();
    });
  }

  private inspect({ status, body }: Outgoing): Maybe<Answer | undefined> {
    const { cache } = this.runtime;
    this.answered = true;
    clearTimeout(this.timer);
    if (status >= 500) {
      this.load?.fail(undefined);
      return body && !this.preempted ? this.fallback('error') : undefined;
    }
    if (status === 200 && this.load && body && body.length <= cache.maxEntryBytes)
      return this.keep(this.load, body);
    this.load?.abandon();
    // Before the caller hears of it, so that its next request cannot be given the old page.
    return meansGone(status) ? cache.remove(this.key).then(() => undefined) : undefined;
  }

  private keep(load: Load, body: Buffer): Answer | undefined {
    const { runtime, rung, passage } = this;
    const { responder, route } = passage;
    const headers = headersOfAnswer(this.before, responder.headers());
    if (headers.etag === undefined) responder.setHeader('etag', (headers.etag = `W/"${digest(body)}"`));

    const keyed = [...rung.vary, versionHeaderOf(runtime.versioning) ?? 'host'];
    const unkeyed = unkeyedHeader(responder.headers(), keyed, rung.scope);
    if (unkeyed) {
      const message = `${route.id} is not cached, because its answer varies by ${unkeyed}. Add that to its \`vary\`.`;
      runtime.events.noticeOnce('warn', message, `vary ${route.id}`);
    }
    this.whenHeadersAreFinal(() => {
      if (responder.headers()['set-cookie'] !== undefined) settingCookies.add(rung);
      if (!unkeyed && mayStore(responder.headers(), rung.scope) && !this.mayHideCookie)
        load.succeed({ headers, body });
      else load.abandon();
    });
    return matchesEtag(this.ifNoneMatch, headers.etag) ? notModified({}) : undefined;
  }

  /** The handler's own answer has gone out, and not a stored one in its place. */
  private get sent(): boolean {
    return this.passage.responder.raw.headersSent && !this.preempted;
  }

  /** An answer that was never sent has not met the plugin that would have marked it as one caller's. */
  private get mayHideCookie(): boolean {
    return (
      !this.sent &&
      this.rung.scope !== 'user' &&
      ('session' in this.passage.req || settingCookies.has(this.rung))
    );
  }

  /** Session and cookie plugins add `Set-Cookie` at the last moment. */
  private whenHeadersAreFinal(then: () => void): void {
    const { responder, exchange } = this.passage;
    let done = false;
    const once = () => {
      if (!done) then();
      done = true;
    };
    queueMicrotask(() => {
      if (this.sent) return once();
      responder.raw.once('prefinish', once);
      exchange.onClose(() => setImmediate(once));
    });
  }

  private async fallback(cause: 'error' | 'timeout'): Promise<Answer | undefined> {
    const hit = await this.runtime.cache.read(this.key, this.rung);
    const { responder } = this.passage;
    if (hit === undefined || responder.raw.headersSent || (cause === 'timeout' && this.answered))
      return undefined;
    const degraded = hit.fresh ? 'cached' : 'stale';
    if (cause === 'error') {
      for (const name of Object.keys(headersOfAnswer(this.before, responder.headers())))
        responder.removeHeader(name);
    }
    this.passage.note(degraded, cause);
    const answer = cachedAnswer(hit, degraded, this.ifNoneMatch);
    if (cause === 'error') return answer;
    this.preempted = true;
    responder.preempt(answer);
    return undefined;
  }
}
