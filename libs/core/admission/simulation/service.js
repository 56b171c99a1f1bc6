import { Admission } from '../admission.js';

const COST_MS = { accept: 0.05, parse: 0.03, refuse: 0.03, rung: 0.25, turn: 0.005 };
const IN_TIME_MS = 250;
const ROUND_TRIP_MS = 0.1;
// Jest's sandbox makes every read of a global slow.
const { imul, log, min } = Math;
const NEVER = Infinity;

/** Node's event loop in simulated time: timers, then I/O with one accept a turn, then immediates. */
export class Service {
  now = 0;
  idle = 0;
  requests = [];
  timers = [];
  immediates = [];
  ticks = [];
  followUps = [];
  loads = new Map();
  admission = new Admission(
    {},
    {
      clock: () => this.now,
      soon: (task) => this.ticks.push(task),
      defer: (task) => this.immediates.push(task),
      delay: (task, ms) => this.after(ms, task),
      idleMs: () => this.idle,
    },
  );

  constructor(seed) {
    this.seed = seed;
  }

  random() {
    this.seed = (imul(this.seed, 1664525) + 1013904223) >>> 0;
    return (this.seed + 0.5) / 2 ** 32;
  }

  exponential(mean) {
    return -log(this.random()) * mean;
  }

  after(ms, task) {
    const at = this.now + ms;
    let [low, high] = [0, this.timers.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      if (this.timers[middle].at <= at) low = middle + 1;
      else high = middle;
    }
    this.timers.splice(low, 0, { at, task });
  }

  cpu = (ms) => (done) => {
    this.now += typeof ms === 'function' ? ms() : ms;
    done();
  };

  io =
    (ms, cpuMs = 0.05) =>
    (done) =>
      this.after(typeof ms === 'function' ? ms() : ms, () => this.cpu(cpuMs)(done));

  pool(size, ms) {
    const waiting = [];
    let busy = 0;
    const run = (done) => {
      busy++;
      this.io(ms)(() => {
        busy--;
        if (waiting.length > 0) run(waiting.shift());
        done();
      });
    };
    return (done) => (busy < size ? run(done) : waiting.push(done));
  }

  /** Poisson arrivals between two times, in seconds. */
  offer(perSecond, from, to, request) {
    for (let due = from * 1000; (due += this.exponential(1000 / perSecond)) < to * 1000;)
      this.add(due, request);
  }

  burst(count, at, request) {
    for (let index = 0; index < count; index++) this.add(at * 1000, request);
  }

  /** Keep-alive clients that each send their next request when the last is answered. */
  clients(count, from, to, request) {
    const answered = () => {
      if (this.now >= to * 1000) return;
      this.followUps.push(this.add(this.now + ROUND_TRIP_MS, next));
    };
    const next = { ...request, connects: false, answered };
    this.burst(count, from, { ...request, answered });
  }

  /** A job that takes `ms` of every turn. */
  background(ms, to) {
    const job = () => (this.now += ms) < to * 1000 && this.immediates.push(job);
    this.immediates.push(job);
  }

  pause(ms, at) {
    this.after(at * 1000, () => (this.now += ms));
  }

  add(due, { route = 'main', priority = 'normal', hasRung = false, connects, work, answered }) {
    const request = { route, priority, hasRung, connects, work, answered, due, outcome: '', ms: 0 };
    this.requests.push(request);
    return request;
  }

  finish(request, outcome) {
    request.outcome = outcome;
    request.ms = this.now - request.due;
    request.answered?.();
  }

  read(request) {
    this.now += COST_MS.parse;
    if (request.route === 'probe') return this.finish(request, 'served');
    if (!this.loads.has(request.route)) this.loads.set(request.route, this.admission.track());
    const close = (outcome, costMs) => {
      this.now += costMs;
      this.finish(request, outcome);
      this.ticks.push(() => this.admission.leave(ticket));
    };
    const ticket = this.admission.enter({
      priority: request.priority,
      hasRung: request.hasRung,
      load: this.loads.get(request.route),
      start: () => request.work(() => close('served', 0)),
      degrade: () => close('degraded', COST_MS.rung),
      refuse: () => close('refused', COST_MS.refuse),
    });
  }

  task(run) {
    run();
    while (this.ticks.length > 0) this.ticks.shift()();
  }

  run() {
    const due = this.requests.toSorted((a, b) => b.due - a.due);
    const unaccepted = [];
    let readable = [];
    while (
      due.length +
        this.followUps.length +
        unaccepted.length +
        readable.length +
        this.timers.length +
        this.immediates.length >
      0
    ) {
      const turnStart = (this.now += COST_MS.turn);
      while (this.timers[0]?.at <= turnStart) this.task(this.timers.shift().task);
      if (this.immediates.length + unaccepted.length + readable.length === 0) {
        const wake = min(
          due.at(-1)?.due ?? NEVER,
          this.followUps[0]?.due ?? NEVER,
          this.timers[0]?.at ?? NEVER,
        );
        if (wake > this.now && wake < NEVER) {
          this.idle += wake - this.now;
          this.now = wake;
        }
      }
      while (due.at(-1)?.due <= this.now) (due.at(-1).connects ? unaccepted : readable).push(due.pop());
      while (this.followUps[0]?.due <= this.now) readable.push(this.followUps.shift());
      for (const request of readable) this.task(() => this.read(request));
      readable = unaccepted.splice(0, 1);
      if (readable.length > 0) this.cpu(COST_MS.accept)(() => this.admission.accepted());
      for (const immediate of this.immediates.splice(0)) this.task(immediate);
    }
  }

  between(from, to, match = {}) {
    const fields = Object.entries(match);
    return this.requests.filter(
      (request) =>
        request.due >= from * 1000 &&
        request.due < to * 1000 &&
        fields.every(([key, value]) => request[key] === value),
    );
  }

  get shed() {
    return this.requests.filter(({ outcome }) => outcome !== 'served');
  }
}

export const served = (requests) =>
  requests.filter(({ outcome }) => outcome === 'served').length / requests.length;
export const inTime = (requests) =>
  requests.filter(({ outcome, ms }) => outcome === 'served' && ms <= IN_TIME_MS).length;
export const p99 = (requests) =>
  requests.map(({ ms }) => ms).toSorted((a, b) => a - b)[Math.floor(requests.length * 0.99)];
