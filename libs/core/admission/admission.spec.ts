import { AsyncLocalStorage } from 'node:async_hooks';
import { Admission, admissionSchema } from './admission.js';

function setUp(options = {}) {
  const loop = { now: 0, immediates: [], timers: [], idle: true };
  const admission = new Admission(options, {
    clock: () => loop.now,
    soon: (task) => loop.immediates.push(task),
    defer: (task) => loop.immediates.push(task),
    delay: (task) => loop.timers.push(task),
    idleMs: () => (loop.idle ? loop.now : 0),
  });
  const load = admission.track();
  const log = [];
  const enter = (name, more = {}) =>
    admission.enter({
      priority: 'normal',
      hasRung: false,
      load,
      start: () => log.push(`start ${name}`),
      degrade: () => log.push(`degrade ${name}`),
      refuse: () => log.push(`refuse ${name}`),
      ...more,
    });
  const settle = () => {
    while (loop.immediates.length > 0) loop.immediates.shift()();
  };
  /** Uses up this turn, so that what follows has to queue. */
  const fillTurn = () => {
    admission.leave(enter('first', { start: () => (loop.now += 5) }));
  };
  return { admission, loop, log, enter, settle, fillTurn };
}

it('starts requests at once while idle, and watches the turn only once', () => {
  const { loop, log, enter } = setUp();
  for (const name of 'abc') enter(name);
  expect(log).toEqual(['start a', 'start b', 'start c']);
  expect([loop.immediates.length, loop.timers.length]).toEqual([1, 0]);
});

it('starts waiting requests by priority, then by age', () => {
  const { log, enter, settle, fillTurn } = setUp();
  fillTurn();
  for (const priority of ['low', 'normal', 'high', 'critical']) enter(priority, { priority });
  enter('later');
  expect(log).toEqual([]);
  settle();
  expect(log).toEqual(['critical', 'high', 'normal', 'later', 'low'].map((name) => `start ${name}`));
});

it('never starts a request that was aborted while it waited', () => {
  const { admission, log, enter, settle, fillTurn } = setUp();
  fillTurn();
  const ticket = enter('gone');
  enter('kept');
  admission.leave(ticket);
  admission.leave(ticket);
  settle();
  expect(log).toEqual(['start kept']);
  expect(admission.stats()).toEqual({ queued: 0, inFlight: 1, limit: undefined });
});

it('frees a slot once, however often a request is exempted or leaves', () => {
  const { admission, enter } = setUp();
  const ticket = enter('stream');
  enter('other');
  admission.exempt(ticket);
  expect(admission.stats().inFlight).toBe(1);
  admission.exempt(ticket);
  admission.leave(ticket);
  expect(admission.stats().inFlight).toBe(1);
});

it('makes room in a full queue at the cost of the least important', () => {
  const { admission, log, enter, fillTurn } = setUp({ maxQueue: 2 });
  fillTurn();
  enter('normal');
  enter('low', { priority: 'low' });
  enter('critical', { priority: 'critical' });
  enter('another low', { priority: 'low' });
  expect(log).toEqual(['refuse low', 'refuse another low']);
  expect(admission.stats().queued).toBe(2);
});

it('sheds what has waited for maxWait, to its rung if it has one', () => {
  const { admission, loop, log, enter, settle, fillTurn } = setUp({ maxWait: '200ms' });
  fillTurn();
  enter('plain');
  enter('cached', { hasRung: true });
  loop.now += 200;
  settle();
  expect(log).toEqual(['refuse plain', 'degrade cached']);
  expect(admission.shedding).toBe(true);
});

it('refuses when rungs do not come back', () => {
  const { loop, log, enter, settle, fillTurn } = setUp({ maxWait: '50ms' });
  fillTurn();
  for (let index = 0; index < 20; index++) enter('', { hasRung: true });
  loop.now += 50;
  settle();
  expect(log).toEqual([...Array(16).fill('degrade '), ...Array(4).fill('refuse ')]);
});

it('lets new connections in before it starts a handler, but not for ever', () => {
  const { admission, loop, log, enter } = setUp();
  let turns = 0;
  admission.accepted();
  enter('a');
  for (; log.length === 0 && turns < 1000; turns++) {
    admission.accepted();
    for (const task of loop.immediates.splice(0)) task();
  }
  expect(turns).toBe(257);
});

it('can be forced to shed, sparing critical requests', () => {
  const { admission, log, enter } = setUp();
  admission.force(true);
  enter('a');
  enter('b', { hasRung: true });
  enter('c', { priority: 'critical' });
  expect(admission.shedding).toBe(true);
  admission.force(undefined);
  enter('d');
  expect(log).toEqual(['refuse a', 'degrade b', 'start c', 'start d']);
});

it('leaves nobody waiting when it stops', () => {
  const { admission, log, enter, fillTurn } = setUp();
  fillTurn();
  enter('a');
  admission.stop();
  enter('b');
  expect(log).toEqual(['start a', 'start b']);
});

it("does not start a waiting request in another request's async context", async () => {
  const admission = new Admission();
  const storage = new AsyncLocalStorage();
  const store = await new Promise((resolve, reject) => {
    storage.run('alice', () => admission.accepted());
    const start = () => resolve(storage.getStore());
    admission.enter({
      priority: 'normal',
      hasRung: false,
      load: admission.track(),
      start,
      degrade: reject,
      refuse: reject,
    });
  });
  expect(store).toBeUndefined();
});

it('names a bad option, and takes options that were already read', () => {
  expect(() => new Admission({ maxWait: 5 })).toThrow('admission: maxWait: must be a duration');
  expect(() => new Admission({ maxqueue: 5 })).toThrow('maxqueue: is not a known option');
  expect(() => new Admission(admissionSchema.parse({ maxWait: '1.5s' }))).not.toThrow();
});
