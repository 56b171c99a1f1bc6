import { ConfigError } from '../config/config-error.js';

/** A length of time with its unit: `'250ms'`, `'5s'`, `'10min'`, `'1h'`, `'30d'`. */
export type Duration = string;

const DAY_MS = 86_400_000;
const LONGEST_MS = 366 * DAY_MS;
const UNITS: [ms: number, spellings: string[]][] = [
  [DAY_MS, ['d', 'day', 'days']],
  [3_600_000, ['h', 'hr', 'hrs', 'hour', 'hours']],
  [60_000, ['min', 'm', 'mins', 'minute', 'minutes']],
  [1000, ['s', 'sec', 'secs', 'second', 'seconds']],
  [1, ['ms', 'millisecond', 'milliseconds']],
];
const UNIT_MS = new Map(UNITS.flatMap(([ms, spellings]) => spellings.map((unit) => [unit, ms])));

/** Reads a duration as whole milliseconds, from 1 ms to 366 days. */
export function parseDuration(text: string): number {
  const fail = (problem: string) => new ConfigError([], `${quote(text)} ${problem}`);
  const [, amount, unit = ''] = /^(\d{1,12}(?:\.\d{1,6})?)\s*([a-z]+)$/i.exec(text.trim()) ?? [];
  if (unit === 'M') throw fail("could mean minutes or months; write 'min', or a number of days");
  const unitMs = UNIT_MS.get(unit.toLowerCase());
  if (unitMs === undefined)
    throw fail("is not a duration; write a number and ms, s, min, h or d, as in '5s'");
  const ms = Math.round(Number(amount) * unitMs);
  if (ms < 1 || ms > LONGEST_MS) throw fail('is not between 1ms and 366d');
  return ms;
}

/** The shortest exact spelling: 60000 is `1min`. */
export function formatDuration(ms: number): string {
  const [unitMs, spellings] = UNITS.find(([size]) => ms % size === 0) ?? UNITS.at(-1)!;
  return `${ms / unitMs}${spellings[0]}`;
}

/** Users' text for a message: cut short, and on one line. */
export function quote(text: string): string {
  return JSON.stringify(text.length > 60 ? `${text.slice(0, 60)}…` : text);
}
