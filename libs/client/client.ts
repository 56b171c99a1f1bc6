import { discard, isThrottled, locate, toAnswer, type Answer } from './answer.js';
import { callerOf, isCallerKnown } from './caller.js';
import { Copies } from './copies.js';
import { cancel, credentialsOf, follow, statusUrlOf, type Send } from './deferred.js';
import { retryAfterMs } from './headers.js';
import { readOptions, type ClientOptions, type Settings } from './options.js';
import { Pacer, routeOf, type Budget } from './pacer.js';
import { isSafe, RetryBudget, retryDelayMs } from './retry.js';
import { sleep, withJitter } from './wait.js';

export interface CallInit extends RequestInit {
  /** `false` gives a 202 as it came, instead of the response that the request has later. */
  follow?: boolean;
  /** Called when the server has queued the request, with the URL that `follow` and `cancel` take. */
  onDeferred?: (statusUrl: string) => void;
}

export interface SpillwayClient {
  /** `fetch`, with pacing, retries, last copies and deferred requests followed to their end. */
  fetch: (input: string | URL | Request, init?: CallInit) => Promise<Answer>;
  /** Waits for the response of a request that was deferred earlier. Rejects with `DeferredError` if there is none. */
  follow: (statusUrl: string | URL, init?: RequestInit) => Promise<Answer>;
  /** Takes a deferred request out of the queue. `false` means that it was too late. */
  cancel: (statusUrl: string | URL, init?: RequestInit) => Promise<boolean>;
}

interface Call {
  request: Request;
  /** What each attempt passes to `fetch` beside the request. */
  init: RequestInit;
  budget: Budget;
  /** Set if a last copy may be kept and used. */
  copyKey: string | undefined;
  caller: string;
  /** A stream is sent once: keeping it for a repeat would take unbounded memory. */
  repeatable: boolean;
  deadline: number;
}

const WANTS_FRESH = new Set(['no-store', 'no-cache', 'reload']);

const isStream = (body: unknown) => body instanceof ReadableStream || Symbol.asyncIterator in Object(body);

/** `randomUUID` is missing from pages served over plain HTTP. */
const randomKey = () =>
  [...crypto.getRandomValues(new Uint32Array(4))].map((part) => part.toString(36)).join('-');

class Client implements SpillwayClient {
  private readonly pacer = new Pacer();
  private readonly copies: Copies;
  private readonly retryBudget: RetryBudget;
  private readonly send: Send = (request, init) => (this.settings.fetch ?? fetch)(request, init);

  constructor(private readonly settings: Settings) {
    this.copies = new Copies(settings.copyBytes, settings.maxCopyAgeMs);
    this.retryBudget = new RetryBudget(settings.retryRatio);
  }

  readonly fetch: SpillwayClient['fetch'] = async (input, { follow = true, onDeferred, ...init } = {}) => {
    const call = this.prepare(input, init);
    const answer = await this.pace(call);
    const statusUrl = statusUrlOf(call.request, answer);
    if (statusUrl) onDeferred?.(statusUrl);
    if (!statusUrl || !follow) return answer;

    discard(answer);
    const pollInit = { ...call.init, method: 'GET', ...credentialsOf(call.request) };
    const response = await this.awaitResult(statusUrl, pollInit, retryAfterMs(answer.headers));
    return toAnswer(locate(response, call.request), 'deferred');
  };

  readonly follow: SpillwayClient['follow'] = async (statusUrl, init = {}) =>
    toAnswer(await this.awaitResult(new Request(this.resolve(statusUrl)).url, init), 'deferred');

  readonly cancel: SpillwayClient['cancel'] = async (statusUrl, init = {}) =>
    cancel(this.send, this.resolve(statusUrl), init);

  private awaitResult(statusUrl: string, init: RequestInit, firstDelayMs = 0): Promise<Response> {
    return follow(this.send, statusUrl, init, { firstDelayMs, maxDeferredMs: this.settings.maxDeferredMs });
  }

  private resolve(url: string | URL): string {
    return String(this.settings.baseUrl ? new URL(url, this.settings.baseUrl) : url);
  }

  private prepare(input: string | URL | Request, init: RequestInit): Call {
    const { settings } = this;
    const request = new Request(input instanceof Request ? input : this.resolve(input), init);
    request.signal.throwIfAborted();
    if (!isSafe(request) && settings.idempotencyKeys !== false && !request.headers.has('idempotency-key')) {
      request.headers.set('idempotency-key', randomKey());
    }
    const caller = callerOf(request, settings);
    const copied = request.method === 'GET' && settings.copyBytes > 0 && !WANTS_FRESH.has(request.cache);
    const { body, headers: _headers, ...rest } = init;
    return {
      request,
      // Node holds a clone's link to the signal weakly, so each attempt is given the caller's own.
      init: { ...rest, signal: init.signal ?? (input instanceof Request ? input.signal : undefined) },
      budget: this.pacer.budget(caller + (settings.budgetOf ?? routeOf)(request)),
      copyKey: copied && isCallerKnown(request, init, settings) ? caller + request.url : undefined,
      caller,
      repeatable: !isStream(body),
      deadline: performance.now() + settings.maxWaitMs,
    };
  }

  /** Holds the call while its budget is spent, unless a last copy can answer it. A long wait is left to the server. */
  private async pace(call: Call): Promise<Answer> {
    const deadline = Math.min(call.deadline, performance.now() + this.settings.maxPaceMs);
    for (let waitMs = call.budget.waitMs(); waitMs > 0; waitMs = call.budget.waitMs()) {
      if (performance.now() + waitMs > deadline) break;
      const copy = this.recall(call);
      if (copy) return copy;
      await sleep(waitMs, call.init.signal);
    }
    // In the same tick as the check above, so that two calls cannot take one permit.
    return this.exchange(call);
  }

  private async exchange(call: Call): Promise<Answer> {
    const { request, init, budget, repeatable } = call;
    this.retryBudget.earn();
    for (let repeats = 0; ; repeats++) {
      let response: Response;
      if (!isSafe(request)) this.copies.forget(request.url);
      const { changes } = this.copies;
      const copyKey = this.copyKeyOf(call);
      try {
        response = await budget.spend(() =>
          this.send(repeatable && request.body !== null ? request.clone() : request, init),
        );
      } catch (error) {
        init.signal?.throwIfAborted();
        if (await this.waitToRepeat(call, undefined, repeats)) continue;
        throw error;
      } finally {
        if (!isSafe(request)) this.copies.forget(request.url);
      }
      const copy = isThrottled(response) && this.recall(call);
      if (copy) {
        discard(response);
        return copy;
      }
      if (await this.waitToRepeat(call, response, repeats)) continue;
      return toAnswer(copyKey ? this.copies.record(copyKey, request.url, response, changes) : response);
    }
  }

  /** Nothing once another user has signed in, since a later attempt goes out with that user's cookies. */
  private copyKeyOf({ copyKey, caller, request }: Call): string | undefined {
    const same = !this.settings.identity || callerOf(request, this.settings) === caller;
    return same ? copyKey : undefined;
  }

  private recall(call: Call): Answer | undefined {
    const copyKey = this.copyKeyOf(call);
    return copyKey ? this.copies.recall(copyKey) : undefined;
  }

  /** Gives `false` at once if there is to be no repeat. */
  private async waitToRepeat(call: Call, response: Response | undefined, repeats: number): Promise<boolean> {
    if (!call.repeatable || repeats >= this.settings.retries) return false;
    const delayMs = retryDelayMs(call.request, response, repeats);
    const leftMs = call.deadline - performance.now();
    if (delayMs === undefined || delayMs > leftMs || !this.retryBudget.spend()) return false;
    discard(response);
    await sleep(Math.min(withJitter(delayMs), leftMs), call.init.signal);
    return true;
  }
}

/** A `fetch` for callers of a Spillway API. Share one client, since it holds the budgets and the last copies. */
export function createClient(options: ClientOptions = {}): SpillwayClient {
  return new Client(readOptions(options));
}
