import type { Content, Entry } from './entry.js';

export type LoadOutcome =
  /** Not `fresh` if Redis could not say whether it was invalidated meanwhile. */
  | { kind: 'loaded'; entry: Entry; fresh: boolean }
  /** Invalidated while it ran, so whoever came later must load again. */
  | { kind: 'superseded' }
  | { kind: 'failed'; error: unknown }
  /** It ended in something that is not to be given to anyone else, or did not end in time. */
  | { kind: 'unshared' };

/** After this, those who wait for a load go on by themselves. */
const MAX_SHARED_MS = 30_000;

/** One run of the origin for one key, which others may wait for. The first way that it ends counts. */
export class Load {
  readonly outcome: Promise<LoadOutcome>;
  private resolve!: (outcome: LoadOutcome) => void;
  private timer: NodeJS.Timeout | undefined;

  constructor(private readonly store: (content: Content) => LoadOutcome | Promise<LoadOutcome>) {
    this.outcome = new Promise((resolve) => (this.resolve = resolve));
  }

  /** Lists this load under `key` until it ends. */
  share(loads: Map<string, Load>, key: string): void {
    loads.set(key, this);
    const { resolve } = this;
    this.resolve = (outcome) => {
      clearTimeout(this.timer);
      if (loads.get(key) === this) loads.delete(key);
      resolve(outcome);
    };
    this.timer = setTimeout(() => this.abandon(), MAX_SHARED_MS).unref();
  }

  succeed(content: Content): void {
    const outcome = this.store(content);
    if (outcome instanceof Promise) void outcome.then(this.resolve);
    else this.resolve(outcome);
  }

  fail(error: unknown): void {
    this.resolve({ kind: 'failed', error });
  }

  abandon(): void {
    this.resolve({ kind: 'unshared' });
  }
}
