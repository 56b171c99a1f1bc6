import fc from 'fast-check';
import { ConfigError } from '../config/config-error.js';
import { formatDuration, parseDuration } from '../time/duration.js';
import { formatRate, parseRate } from './rate.js';
import { compileRules } from './rule.js';

describe('rates', () => {
  it.each([
    ['100/min', 100, 60_000],
    ['1000r/s', 1000, 1000],
    ['50r/10s', 50, 10_000],
    ['10r/1m', 10, 60_000],
    ['1/250ms', 1, 250],
    [' 500 / Minute ', 500, 60_000],
    ['100 per hour', 100, 3_600_000],
    ['100 requests per 2 days', 100, 172_800_000],
    ['10_000/1.5h', 10_000, 5_400_000],
    ['5\u00a0/\u00a0s', 5, 1000],
  ])('reads %s', (text, limit, periodMs) => expect(parseRate(text)).toEqual({ limit, periodMs }));

  it.each([
    ['100', /count and a period/],
    ['100/10', /is not a duration/],
    ['0/s', /from 1/],
    ['-1/s', /is not a rate/],
    ['1,000/s', /without commas/],
    ['1.5/s', /whole count/],
    ['10/M', /minutes or months/],
    ['10/week', /ms, s, min, h or d/],
    ['10/0s', /between 1ms and 366d/],
  ])('says what is wrong with %s', (text, message) => expect(() => parseRate(text)).toThrow(message));

  const pieces = [
    '1',
    '0',
    '999999999999999',
    '.',
    ',',
    '_',
    '/',
    ' ',
    'r',
    'per ',
    's',
    'ms',
    'M',
    'd',
    '-',
    'e',
    '\n',
    '٣',
  ];
  const nearMisses = fc.array(fc.constantFrom(...pieces), { maxLength: 7 }).map((parts) => parts.join(''));

  it.each([
    ['rate', parseRate, formatRate],
    ['duration', parseDuration, formatDuration],
  ] as [string, any, any][])(
    'gives any text as a %s a value that reads back, or a clear error',
    (_kind, parse, format) => {
      let values = 0;
      const property = fc.property(
        fc.oneof(
          nearMisses,
          fc.string({ unit: 'binary' }),
          nearMisses.map((tail) => `1/1${tail}`),
          nearMisses.map((tail) => `1${tail}`),
        ),
        (text) => {
          let value;
          try {
            value = parse(text);
          } catch (error) {
            return error instanceof ConfigError;
          }
          values++;
          expect(parse(format(value))).toEqual(value);
          return true;
        },
      );
      fc.assert(property, { seed: 1, numRuns: 10_000 });
      expect(values).toBeGreaterThan(20);
    },
  );
});

describe('rules', () => {
  it.each([
    [{ rate: '10/s', burts: 5 }, 'burts: is not a known option'],
    [{ rate: '10/s', burst: 5 }, 'burst: does not apply to sliding-window'],
    [{ rate: '10/s', lockout: 30 }, 'lockout: must be a duration with a unit'],
    [{ rate: '10/s', algorithm: 'gcra' }, 'algorithm: Invalid option'],
    [{ rate: '10/s', reserve: 1 }, 'reserve: Too big'],
    [{ rate: '20000/s', algorithm: 'sliding-log' }, 'rate: sliding-log keeps every entry'],
    [{ rate: 5, algorithm: 'concurrency', lease: true }, 'lease: does not apply to concurrency'],
    [{ rate: 5 }, 'rate: "5" is not a rate'],
    [['1/s', 'soon'], '1: "soon" is not a rate'],
    [[], 'at least one rule'],
    [undefined, 'must be a rule'],
  ])('names the field of %j', (rule: any, message) => expect(() => compileRules(rule)).toThrow(message));

  it('keeps the counts of two rules with one period apart', () => {
    const [first, second] = compileRules(['10/s', '20/s']);
    expect(first.stateId).not.toBe(second.stateId);
  });
});
