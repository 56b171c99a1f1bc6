import { parseRate } from '../limiter/rate.js';
import { MemoryStore } from '../policy/store/memory-store.js';
import { backtest, forecast, slotsUntilReached } from './forecast.js';
import { ALL_ROUTES, History, SLOT_MS, SLOTS_PER_DAY as DAY, type Series } from './history.js';

/** 100 a second, growing by 3 a day, and half as much again at noon. */
const truth = (slot: number) => (100 + (3 * slot) / DAY) * (1 - 0.5 * Math.cos((2 * Math.PI * slot) / DAY));

function recorded(days: number): Series {
  let seed = 7;
  const noise = () => 0.9 + (0.2 * (seed = (seed * 48_271) % 2_147_483_647)) / 2_147_483_647;
  return Array.from({ length: days * DAY }, (_, slot) => truth(slot) * noise());
}

function errorNextWeek(series: Series): number {
  const rates = forecast(series)!.rates.slice(0, 7 * DAY);
  return (
    rates.reduce((sum, rate, ahead) => sum + Math.abs(rate / truth(series.length + ahead) - 1), 0) /
    rates.length
  );
}

describe('forecast', () => {
  test('follows the trend and the daily season, wherever in the day the history ends', () => {
    expect(errorNextWeek(recorded(14))).toBeLessThan(0.04);
    expect(errorNextWeek(recorded(14).slice(0, -37))).toBeLessThan(0.04);
    expect(forecast(recorded(14))!.growthPerDay).toBeCloseTo(3 / 142, 2);
  });

  test("is not bent by a day's flood or by gaps", () => {
    const series = recorded(14)
      .map((rate, slot) => (slot >= 12 * DAY && slot < 13 * DAY ? rate! * 20 : rate))
      .fill(null, 4 * DAY + 30, 6 * DAY + 40);
    expect(errorNextWeek(series)).toBeLessThan(0.05);
  });

  test('says nothing under two days, and never goes below zero', () => {
    expect(forecast(recorded(2).slice(1))).toBeUndefined();
    expect(backtest(recorded(2))).toBeUndefined();
    const dying = Array.from({ length: 4 * DAY }, (_, slot) => 4 * DAY - slot);
    expect(Math.min(...forecast(dying)!.rates)).toBe(0);
    expect(new Set(forecast(Array(3 * DAY).fill(0))!.rates)).toEqual(new Set([0]));
  });

  test('back-tests on days that it has not seen, and shows when the naive forecast wins', () => {
    const steady = backtest(recorded(21))!;
    expect(steady.days).toBe(7);
    expect(steady.error).toBeGreaterThan(0.04);
    expect(steady.error).toBeLessThan(steady.naiveError);
    const stepped = backtest(recorded(21).map((rate, slot) => (slot >= 15 * DAY ? rate! * 3 : rate)))!;
    expect(stepped.error).toBeGreaterThan(stepped.naiveError);
  });

  test('says when a limit is reached: by the peak for a short period, by the sum for a long one', () => {
    const series = Array.from({ length: 14 * DAY }, (_, slot) => truth(slot));
    const days = (rate: string) => slotsUntilReached(series, forecast(series)!.rates, parseRate(rate))! / DAY;
    expect(days('236/s')).toBeCloseTo(5.45, 0);
    expect(days(`${160 * 86_400}/d`)).toBeCloseTo(6.5, 0);
    expect(days('1000/s')).toBeNaN();
  });
});

test('history adds up instances, and tells an idle route from a fleet that was down', async () => {
  let now = 20_000 * DAY * SLOT_MS - 2 * SLOT_MS;
  const store = new MemoryStore(() => now);
  for (const slot of [0, 1, 2, 3, 5, 6, 7].map((step) => 20_000 * DAY - 2 + step)) {
    now = slot * SLOT_MS;
    for (const instance of [new History(store), new History(store)]) {
      await instance.add(slot % DAY === 0 ? [['GET /b', 450]] : [['GET /a', 900]]);
      await instance.flush();
    }
  }
  now += SLOT_MS;
  const history = new History(store);
  expect(await history.read(['GET /a'], history.currentSlot())).toEqual([2, 0, null, null, null, 2, 2]);
  expect(await history.read([ALL_ROUTES], history.currentSlot())).toEqual([2, 1, null, null, null, 2, 2]);
  now += 30 * DAY * SLOT_MS;
  expect(await store.read('history:v1:20000:*')).toEqual({});
});
