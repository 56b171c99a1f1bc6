import type { Rate } from '../limiter/rate.js';
import { SLOT_MS, SLOTS_PER_DAY, type Series } from './history.js';
import { sumOf } from './traffic-meter.js';

/** With fewer, a trend cannot be told from the time of day. */
export const DAYS_NEEDED = 2;
const RECENT_DAYS = 7;
/** Keeps a trend that passes near zero from blowing up the season. */
const LEAST_LEVEL = 0.05;

export interface Forecast {
  /** Requests a second for each coming slot, as far ahead as the history goes back. */
  rates: number[];
  /** The trend's daily step, as a part of today's level. */
  growthPerDay: number;
}

/** Day-ahead errors on days that the forecast had not seen, as a part of the real traffic. */
export interface Backtest {
  days: number;
  error: number;
  /** The error of "the same as yesterday". */
  naiveError: number;
}

function median(numbers: readonly number[]): number | undefined {
  if (numbers.length === 0) return undefined;
  const sorted = numbers.toSorted((a, b) => a - b);
  return (sorted[(sorted.length - 1) >> 1]! + sorted[sorted.length >> 1]!) / 2;
}

/** The usual rate at each time of day, with the trend taken out. A time never seen gets the median of the rest. */
function seasonOf(series: Series, levelAt: (slot: number) => number): number[] {
  const samples = Array.from({ length: SLOTS_PER_DAY }, (): number[] => []);
  for (const [slot, rate] of series.entries()) {
    if (rate !== null) samples[slot % SLOTS_PER_DAY]!.push(rate / Math.max(levelAt(slot), LEAST_LEVEL));
  }
  const usual = samples.map(median);
  const otherwise = median(usual.filter((rate) => rate !== undefined)) ?? 0;
  return usual.map((rate) => rate ?? otherwise);
}

/** Each day's traffic as a multiple of a usual day's. Only its recorded slots count, so a gap is not a dip. */
function dailyLevels(series: Series): { slot: number; level: number }[] {
  const usual = seasonOf(series, () => 1);
  const levels = [];
  for (let start = 0; start < series.length; start += SLOTS_PER_DAY) {
    const day = series.slice(start, start + SLOTS_PER_DAY);
    const recorded = day.filter((rate) => rate !== null);
    if (recorded.length < SLOTS_PER_DAY / 2) continue;
    const expected = sumOf(usual.filter((_rate, slot) => day[slot] !== null));
    levels.push({ slot: start + SLOTS_PER_DAY / 2, level: expected > 0 ? sumOf(recorded) / expected : 1 });
  }
  return levels;
}

/**
 * A straight trend times a daily season. Both are medians (the slope is Theil-Sen's), so that a day's flood or
 * outage does not bend them. The line is anchored on the last week.
 */
export function forecast(history: Series): Forecast | undefined {
  const series = history.slice(history.length % SLOTS_PER_DAY);
  const days = dailyLevels(series);
  if (days.length < DAYS_NEEDED) return undefined;
  const slopes = days.flatMap((a, index) =>
    days.slice(index + 1).map((b) => (b.level - a.level) / (b.slot - a.slot)),
  );
  const slope = median(slopes)!;
  const base = median(days.slice(-RECENT_DAYS).map(({ slot, level }) => level - slope * slot))!;
  const levelAt = (slot: number) => Math.max(0, base + slope * slot);
  const season = seasonOf(series, levelAt);
  return {
    rates: Array.from(
      { length: days.length * SLOTS_PER_DAY },
      (_, ahead) => levelAt(series.length + ahead) * season[ahead % SLOTS_PER_DAY]!,
    ),
    growthPerDay: (slope * SLOTS_PER_DAY) / Math.max(levelAt(series.length), LEAST_LEVEL),
  };
}

/** Forecasts each of the last seven days from the days before it alone. */
export function backtest(history: Series): Backtest | undefined {
  const totals = { days: 0, real: 0, missed: 0, naiveMissed: 0 };
  for (let back = 1; back <= RECENT_DAYS; back++) {
    const start = Math.max(0, history.length - back * SLOTS_PER_DAY);
    const rates = forecast(history.slice(0, start))?.rates;
    if (rates === undefined) break;
    totals.days++;
    for (let ahead = 0; ahead < SLOTS_PER_DAY; ahead++) {
      const real = history[start + ahead];
      const yesterday = history[start + ahead - SLOTS_PER_DAY];
      if (real == null || yesterday == null) continue;
      totals.real += real;
      totals.missed += Math.abs(rates[ahead]! - real);
      totals.naiveMissed += Math.abs(yesterday - real);
    }
  }
  if (totals.real === 0) return undefined;
  return {
    days: totals.days,
    error: totals.missed / totals.real,
    naiveError: totals.naiveMissed / totals.real,
  };
}

/** How many slots from now the forecast first fills the limit. A period longer than a slot is summed over. */
export function slotsUntilReached(history: Series, rates: readonly number[], { limit, periodMs }: Rate) {
  const width = Math.max(1, Math.round(periodMs / SLOT_MS));
  const all = [...history.map((rate) => rate ?? 0), ...rates];
  let inWindow = 0;
  for (const [slot, rate] of all.entries()) {
    inWindow += rate - (all[slot - width] ?? 0);
    if (slot >= history.length && inWindow / width >= (limit * 1000) / periodMs) return slot - history.length;
  }
  return undefined;
}
