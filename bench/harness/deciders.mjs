import { startActor } from './actor.mjs';
import { checkTroubles, costOf } from './apps.mjs';
import { check } from './row.mjs';
import { sum } from './statistics.mjs';
import { allOf, mapValues, takeTimedTurns } from './turns.mjs';

/** A limiter in its own process: see subjects/decider.mjs. */
export function startDecider({ redis, ...spec }) {
  const profiled = spec.library.includes('spillway');
  return startActor('subjects/decider.mjs', { ...spec, redis: redis?.target }, { profiled });
}

export const startDeciders = async (instances, spec) =>
  Object.values(await allOf(Array.from({ length: instances }, () => startDecider(spec))));

/** Has each side decide in turn, and gives its median `costOf` a decision. A side is a decider's spec, and `instances`. */
export async function compareDecisions(sides, { keys, inFlight, redis }, timing) {
  const fleets = await allOf(
    mapValues(sides, ({ instances = 1, ...spec }) => startDeciders(instances, { ...spec, redis })),
  );
  async function turn(fleet, name, ms) {
    async function work() {
      const results = await Promise.all(
        fleet.map((decider) => decider.call('saturate', { keys, inFlight, ms })),
      );
      check(
        results.every(({ refused }) => refused === 0),
        `${name} refused some`,
      );
      return {
        count: sum(results.map(({ count }) => count)),
        ms: Math.max(...results.map((result) => result.ms)),
      };
    }
    const cost = await costOf(work, fleet, redis);
    for (const decider of fleet) await checkTroubles(decider, name);
    return cost;
  }
  const costs = await takeTimedTurns(fleets, turn, { turnMs: 500, ...timing });
  for (const [name, [decider, ...others]] of Object.entries(fleets)) {
    const audit = others.length === 0 && !sides[name].options?.lease && (await decider.call('audit'));
    if (audit)
      check(
        audit.counted === audit.asked,
        `${name} counted ${audit.counted} of a key's ${audit.asked} decisions`,
      );
  }
  return costs;
}
