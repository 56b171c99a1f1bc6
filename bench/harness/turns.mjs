import { settings, sized } from './settings.mjs';
import { median } from './statistics.mjs';

export const mapValues = (object, change) =>
  Object.fromEntries(Object.entries(object).map(([name, value]) => [name, change(value, name)]));

/** `Promise.all` for an object's values. It waits for all even if one fails, so that the row can stop them all. */
export async function allOf(promises) {
  await Promise.allSettled(Object.values(promises));
  const values = {};
  for (const [name, promise] of Object.entries(promises)) values[name] = await promise;
  return values;
}

/** Runs each side once a round, each round led by the next side. A turn gives `{ figure: number }`; this gives the medians. */
export async function takeTurns(sides, turn, usualRounds = 5) {
  const names = Object.keys(sides);
  const results = mapValues(sides, () => []);
  for (let round = 0; round < (settings.rounds ?? sized(usualRounds, 1)); round++) {
    for (const place of names.keys()) {
      const name = names[(round + place) % names.length];
      results[name].push(await turn(sides[name], name));
    }
  }
  return mapValues(results, (turns) =>
    mapValues(turns[0], (_, figure) => median(turns.map((one) => one[figure]))),
  );
}

/** `takeTurns` for a `turn(side, name, ms)` that runs for a given time, after one that only warms the side up. */
export async function takeTimedTurns(sides, turn, { warmUpMs = 1000, turnMs = 300, rounds } = {}) {
  for (const [name, side] of Object.entries(sides)) await turn(side, name, sized(warmUpMs, 100));
  return takeTurns(sides, (side, name) => turn(side, name, sized(turnMs, 100)), rounds);
}

/** One figure of each side. */
export const pick = (sides, figure) => mapValues(sides, (side) => side[figure]);
