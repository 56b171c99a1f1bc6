import { randomInt } from 'node:crypto';
import type { RedisLink } from '../redis/redis-link.js';
import type { Charge } from './algorithms/algorithm.js';
import { Batch, batchScript, CONSUME, FORGET, GIVE_BACK, RENEW, type Operation } from './batch.js';
import type { Check, Receipt, Verdict } from './check.js';
import { verdictAt, type Tally } from './tally.js';

/** Larger batches are slower, because Node and Redis then stop working at the same time. */
const MAX_BATCH_CHECKS = 64;
/** A deadline starts when its batch is sent, so a burst of our own is not mistaken for a slow Redis. */
const MAX_BATCHES_IN_FLIGHT = 64;
const MAX_BATCHES_WAITING = 4096;
/** Hash tags on a Cluster: enough to spread over the masters, and few enough for batches to fill. */
const SHARDS = 64;

export interface StoreListener {
  /** Hears what Redis said of a run of `count` equal requests. */
  learn(checks: readonly Check[], tallies: readonly Tally[], count: number): void;
  /** Decides a request that Redis could not. */
  decideWithoutRedis(checks: readonly Check[]): Verdict;
}

/** Equal requests of one event-loop turn, which Redis decides as one. */
class Run implements Operation {
  readonly kind = CONSUME;
  readonly takenAt = 0;
  count = 0;
  private readonly waiting: ((verdict: Verdict) => void)[] = [];

  constructor(
    readonly checks: readonly Check[],
    readonly ticket: number,
    private readonly listener: StoreListener,
  ) {}

  matches(checks: readonly Check[]): boolean {
    if (checks.length !== this.checks.length) return false;
    for (let index = 0; index < checks.length; index++) {
      const [ours, theirs] = [this.checks[index]!, checks[index]!];
      if (ours.meter !== theirs.meter || ours.key !== theirs.key || ours.cost !== theirs.cost) return false;
    }
    return true;
  }

  join(): Promise<Verdict> {
    return new Promise((resolve) => (this.count = this.waiting.push(resolve)));
  }

  settle(tallies: Tally[] | undefined): void {
    const { checks, listener, waiting } = this;
    if (tallies) listener.learn(checks, tallies, this.count);
    for (let position = 0; position < waiting.length; position++) {
      waiting[position]!(
        tallies ? verdictAt(checks, tallies, position) : listener.decideWithoutRedis(checks),
      );
    }
  }
}

/** Counts in Redis. The decisions of one event-loop turn go out together, merged by key. */
export class RedisStore {
  private readonly filling = new Map<number, Batch>();
  /** The latest unsent run for each first key. */
  private readonly runs = new Map<string, Run>();
  private readonly waiting: Batch[] = [];
  private inFlight = 0;
  private flushScheduled = false;
  /** Far apart between instances, so that one's tickets never name another's slots. */
  private ticket = randomInt(2 ** 48 - 1) * 16;

  constructor(
    private readonly link: RedisLink,
    private readonly keyPrefix: string,
    private readonly listener: StoreListener,
  ) {}

  /** Checks in one shard can be decided together. All of one caller's are. */
  shardOf(key: string): number {
    if (!this.link.cluster) return 0;
    let hash = 0;
    for (let index = 0; index < key.length; index++)
      hash = Math.imul(hash ^ key.charCodeAt(index), 0x9e3779b1);
    return (hash >>> 16) % SHARDS;
  }

  consume(checks: readonly Check[]): Promise<Verdict> {
    const { key } = checks[0]!;
    let run = this.runs.get(key);
    if (run?.matches(checks)) return run.join();
    run = new Run(checks, ++this.ticket, this.listener);
    const verdict = run.join();
    this.runs.set(key, run);
    this.add(run);
    return verdict;
  }

  /** Takes as many of `count` permits as there are. */
  takeUpTo(check: Check, count: number, settle: (tally: Tally | undefined) => void): void {
    const charge = { ticket: ++this.ticket, takenAt: 0 };
    this.add({ kind: CONSUME, checks: [check], count, ...charge, settle: (tallies) => settle(tallies?.[0]) });
  }

  giveBack(check: Check, receipt: Receipt): void {
    void this.amend(GIVE_BACK, check, receipt);
  }

  renew(check: Check, receipt: Receipt): void {
    void this.amend(RENEW, check, receipt);
  }

  /** Resolves to whether Redis did it. */
  forget(check: Check): Promise<boolean> {
    return this.amend(FORGET, check, { ticket: 0, takenAt: 0 });
  }

  /** Sends what is still unsent. */
  flush(): void {
    this.flushScheduled = false;
    for (const shard of this.filling.keys()) this.close(shard);
  }

  private amend(kind: number, check: Check, { ticket, takenAt }: Charge): Promise<boolean> {
    // A later request must see this change, so it may not join a run that is ahead of it.
    this.runs.clear();
    return new Promise((resolve) => {
      this.add({
        kind,
        checks: [check],
        count: 1,
        ticket,
        takenAt,
        settle: (done) => resolve(done !== undefined),
      });
    });
  }

  private add(operation: Operation): void {
    const shard = this.shardOf(operation.checks[0]!.key);
    let batch = this.filling.get(shard);
    if (batch === undefined) {
      batch = new Batch(this.link.cluster ? `${this.keyPrefix}{${shard}}:` : this.keyPrefix);
      this.filling.set(shard, batch);
    }
    batch.add(operation);
    if (batch.checks >= MAX_BATCH_CHECKS) {
      this.close(shard);
    } else if (!this.flushScheduled) {
      this.flushScheduled = true;
      setImmediate(() => this.flush());
    }
  }

  private close(shard: number): void {
    const batch = this.filling.get(shard)!;
    this.filling.delete(shard);
    this.runs.clear();
    if (this.inFlight < MAX_BATCHES_IN_FLIGHT) this.send(batch);
    else if (this.waiting.length < MAX_BATCHES_WAITING) this.waiting.push(batch);
    else batch.fail();
  }

  private send(batch: Batch): void {
    const { keys, args } = batch.encode();
    this.inFlight++;
    this.link
      .run((client) => batchScript.run(client, keys, args))
      .then(
        (reply) => {
          this.sendNext();
          batch.settle(reply as Buffer, this);
        },
        () => {
          this.sendNext();
          batch.fail();
        },
      );
  }

  private sendNext(): void {
    this.inFlight--;
    const next = this.waiting.shift();
    if (next) this.send(next);
  }
}
