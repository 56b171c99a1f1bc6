import { messageOf } from '../config/config-error.js';
import type { SpillwayEvents } from '../events/spillway-events.js';

/** Reads one signal. It is called about once a second. */
export type SignalReader = () => number | PromiseLike<number>;

const HUNG_AFTER_MS = 3000;
const ASK_AGAIN_MS = 30_000;

/** The latest good value of a reader that may be slow, throw or hang. Sampling never waits for it. */
export class Gauge {
  value: number | undefined;
  private askedAtMs: number | undefined;

  constructor(
    private readonly name: string,
    private readonly reader: SignalReader,
    private readonly events: SpillwayEvents,
  ) {}

  read(nowMs: number): number | undefined {
    const waitedMs = nowMs - (this.askedAtMs ?? -Infinity);
    if (waitedMs >= ASK_AGAIN_MS) this.ask(nowMs);
    else if (waitedMs >= HUNG_AFTER_MS) this.ignore('hangs', `no answer within ${HUNG_AFTER_MS} ms`);
    return this.value;
  }

  private ask(nowMs: number): void {
    const fail = (error: unknown) => this.ignore('fails', messageOf(error));
    try {
      const reading = this.reader();
      if (typeof reading !== 'object') return this.accept(reading);
      this.askedAtMs = nowMs;
      void Promise.resolve(reading)
        .then((value) => this.accept(value), fail)
        .finally(() => (this.askedAtMs = undefined));
    } catch (error) {
      fail(error);
    }
  }

  private accept(value: number): void {
    if (Number.isFinite(value)) this.value = value;
    else this.ignore('is not a finite number', `it gave ${typeof value === 'number' ? value : typeof value}`);
  }

  private ignore(fault: string, detail: string): void {
    this.value = undefined;
    const topic = `The signal '${this.name}' is ignored while it ${fault}`;
    this.events.noticeOnce('warn', `${topic}: ${detail}`, topic);
  }
}
