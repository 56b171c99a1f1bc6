import { randomInt } from 'node:crypto';
import type { RedisLink } from '../redis/redis-link.js';
import type { Charge } from './algorithms/algorithm.js';
import { Batch, batchScript, FORGET, GIVE_BACK, RENEW, type Demand } from './batch.js';
import type { Check, Receipt, Verdict } from './check.js';
import { verdictAt, type Tally } from './tally.js';

/** Larger batches are slower, because Node and Redis then stop working at the same time. */
const MAX_BATCH_CHECKS = 64;
/** The same goes for equal requests, though they cost Redis no more than one. */
const MAX_RUN = 100;
/** A deadline starts when its batch is sent, so a burst of our own is not mistaken for a slow Redis. */
const MAX_BATCHES_IN_FLIGHT = 64;
const MAX_BATCHES_WAITING = 4096;
/** Hash tags on a Cluster, one in each sixteenth of its slots. More would leave batches too small. */
const SHARD_TAGS = 'u0 qp dj wz d2 pv uh iy ly h9 uv q6 rz qn dt ha'.split(' ');

export interface StoreListener {
  /** Hears what Redis said of a run of `count` equal requests. */
  learn(checks: readonly Check[], tallies: readonly Tally[], count: number): void;
  /** Decides a request that Redis could not. */
  decideWithoutRedis(checks: readonly Check[]): Verdict;
}

/** Equal requests of one event-loop turn, which Redis decides as one. */
class Run implements Demand {
  count = 0;
  private readonly waiting: ((verdict: Verdict) => void)[] = [];

  constructor(
    readonly checks: readonly Check[],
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
  private readonly prefixes: string[];
  /** By shard. */
  private readonly filling: (Batch | undefined)[] = [];
  private readonly waiting: Batch[] = [];
  private inFlight = 0;
  private flushScheduled = false;
  /** Far apart between instances, so that one's tickets never name another's slots. */
  private ticket = randomInt(2 ** 48 - 1) * 16;

  constructor(
    private readonly link: RedisLink,
    keyPrefix: string,
    private readonly listener: StoreListener,
  ) {
    this.prefixes = link.cluster ? SHARD_TAGS.map((tag) => `${keyPrefix}{${tag}}:`) : [keyPrefix];
  }

  /** Checks in one shard can be decided together. All of one caller's are. */
  shardOf(key: string): number {
    if (!this.link.cluster) return 0;
    let hash = 0;
    for (let index = 0; index < key.length; index++)
      hash = Math.imul(hash ^ key.charCodeAt(index), 0x9e3779b1);
    return (hash >>> 16) % SHARD_TAGS.length;
  }

  consume(checks: readonly Check[]): Promise<Verdict> {
    const shard = this.shardOf(checks[0]!.key);
    const batch = this.open(shard);
    const last = batch.lastDemand(checks[0]!);
    const run = last instanceof Run && last.matches(checks) ? last : new Run(checks, this.listener);
    if (run !== last) batch.demand(run);
    const verdict = run.join();
    if (batch.checks >= MAX_BATCH_CHECKS || run.count >= MAX_RUN) this.close(shard);
    return verdict;
  }

  /** Takes as many of `count` permits as there are. */
  takeUpTo(check: Check, count: number, settle: (tally: Tally | undefined) => void): void {
    this.add(check, (batch) =>
      batch.demand({ checks: [check], count, settle: (tallies) => settle(tallies?.[0]) }),
    );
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
  readonly flush = (): void => {
    this.flushScheduled = false;
    const release = this.link.cluster ? this.link.holdWrites() : undefined;
    for (let shard = 0; shard < this.filling.length; shard++) if (this.filling[shard]) this.close(shard);
    release?.();
  };

  private amend(kind: number, check: Check, charge: Charge): Promise<boolean> {
    return new Promise((resolve) => this.add(check, (batch) => batch.amend(kind, check, charge, resolve)));
  }

  private add({ key }: Check, fill: (batch: Batch) => void): void {
    const shard = this.shardOf(key);
    const batch = this.open(shard);
    fill(batch);
    if (batch.checks >= MAX_BATCH_CHECKS) this.close(shard);
  }

  private open(shard: number): Batch {
    if (!this.flushScheduled) {
      this.flushScheduled = true;
      setImmediate(this.flush);
    }
    return (this.filling[shard] ??= new Batch(this.prefixes[shard]!));
  }

  private close(shard: number): void {
    const batch = this.filling[shard]!;
    this.filling[shard] = undefined;
    if (this.inFlight < MAX_BATCHES_IN_FLIGHT) this.send(batch);
    else if (this.waiting.length < MAX_BATCHES_WAITING) this.waiting.push(batch);
    else batch.fail();
  }

  private send(batch: Batch): void {
    const { keys, args } = batch.encode(this.ticket);
    this.ticket += batch.checks;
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
