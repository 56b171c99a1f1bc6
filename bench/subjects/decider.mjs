// An actor that calls one of limiters.mjs, with no HTTP around it.
import { setTimeout as sleep } from 'node:timers/promises';
import { machineMs } from '../harness/statistics.mjs';
import * as load from '../load/saturate.mjs';
import { LIMITERS } from './limiters.mjs';

export { troubles } from './troubles.mjs';

let spec;
let limiter;
let keyList = [];
let position = 0;
let startedAt;

const keyOf = (n) => `user-${n}`;

export async function start(given) {
  spec = given;
  limiter = await LIMITERS[spec.library](spec);
  await limiter.consume('connect');
  startedAt = performance.now();
}

export async function saturate({ keys, inFlight, ms }) {
  if (keyList.length !== keys) keyList = Array.from({ length: keys }, (_, n) => keyOf(n));
  let refused = 0;
  const count = (answer) => (refused += limiter.allowed(answer) ? 0 : 1);
  const decide = () => limiter.consume(keyList[position++ % keys]).then(count);
  return { ...(await load.saturate(decide, { inFlight, ms, stride: 64 })), refused };
}

/** How often the first key was asked for, and how often the library counted it. Nothing, once its window has moved on. */
export async function audit() {
  const counted = spec.limit - limiter.remaining(await limiter.consume(keyOf(0))) - 1;
  if (performance.now() - startedAt < spec.periodMs)
    return { asked: Math.ceil(position / keyList.length), counted };
}

/** Meets `keys` new keys once each. Gives whether the first and the last are still counted. */
export async function meet(keys) {
  for (let n = 0; n < keys; n++) await limiter.consume(keyOf(n));
  const again = await Promise.all([0, keys - 1].map((n) => limiter.consume(keyOf(n))));
  return again.every((answer) => limiter.remaining(answer) === spec.limit - 2);
}

/** Asks for one key at an even pace from `startAt`, and waits `graceMs` more for the answers. */
export async function pace({ key, perSecond, ms, graceMs, startAt = machineMs() }) {
  const calls = [];
  const total = (perSecond * ms) / 1000;
  let pending = 0;
  function ask() {
    const call = { askedAt: machineMs(), answeredAt: undefined, allowed: false };
    calls.push(call);
    pending++;
    const answered = (allowed) => void (pending--, Object.assign(call, { allowed, answeredAt: machineMs() }));
    limiter.consume(key).then(
      (answer) => answered(limiter.allowed(answer)),
      () => answered(false),
    );
  }
  for (; calls.length < total; await sleep(1))
    while (calls.length < Math.min(total, (perSecond * (machineMs() - startAt)) / 1000)) ask();
  while (pending > 0 && machineMs() < startAt + ms + graceMs) await sleep(5);
  return { calls, endedAt: machineMs() };
}
