import { ConfigError } from '../config/config-error.js';
import { formatDuration, parseDuration, quote } from '../time/duration.js';

export interface Rate {
  limit: number;
  periodMs: number;
}

const MAX_LIMIT = 1e12;
const RATE = /^([\d_,.]+)\s*(?:r|reqs?|requests?)?\s*(?:\/|per\s)\s*(\S.*)$/i;

/** Reads `100/min`, `50/10s`, `500 / Minute`, `100 per hour` and nginx's `1000r/s`. */
export function parseRate(text: string): Rate {
  const fail = (problem: string) => new ConfigError([], `${quote(text)} ${problem}`);
  const [, amount, period] = (text.length <= 100 && RATE.exec(text.trim())) || [];
  if (amount === undefined || period === undefined) {
    throw fail("is not a rate; write a count and a period, as in '100/min' or '50/10s'");
  }
  if (/[,.]/.test(amount)) {
    throw fail("needs a whole count, without commas or dots, as in '1000/min' or '1/2s'");
  }
  const limit = Number(amount.replaceAll('_', ''));
  if (!(limit >= 1 && limit <= MAX_LIMIT)) throw fail('needs a count from 1 to 10^12');
  const whole = /^\d/.test(period) ? period : `1${period}`;
  try {
    return { limit, periodMs: parseDuration(whole) };
  } catch (error) {
    throw fail(
      `has a bad period: ${(error as ConfigError).problem.replace(quote(whole), () => quote(period))}`,
    );
  }
}

export function formatRate({ limit, periodMs }: Rate): string {
  return `${limit}/${formatDuration(periodMs).replace(/^1(?=[a-z])/, '')}`;
}
