import { formatRate, type Rate } from '../limiter/rate.js';
import { backtest, forecast, slotsUntilReached, type Backtest } from './forecast.js';
import { SLOT_MS, SLOTS_PER_DAY, type History, type Series } from './history.js';

const DAYS_CHARTED = 7;

/** Routes whose traffic is forecast together, and the `total` limits that they share. */
export interface Subject {
  name: string;
  routes: string[];
  limits: Rate[];
}

export interface Outlook {
  name: string;
  slotMs: number;
  /** Where `past` ends and `future` begins. */
  nowAt: number;
  daysRecorded: number;
  /** Requests a second, for up to a week each way. `future` is empty until there is enough history. */
  past: Series;
  future: number[];
  /** How far ahead `reachedAt` looked. */
  horizonDays: number;
  growthPerDay?: number;
  backtest?: Backtest;
  limits: { rate: string; perSecond: number; reachedAt?: number }[];
}

const rounded = (rate: number) => Number(rate.toPrecision(4));

/** Where a subject's traffic is heading, and when it meets each limit. */
export async function outlookFor(subject: Subject, history: History): Promise<Outlook> {
  const endSlot = history.currentSlot();
  const past = await history.read(subject.routes, endSlot);
  const { rates = [], growthPerDay } = forecast(past) ?? {};
  return {
    name: subject.name,
    slotMs: SLOT_MS,
    nowAt: endSlot * SLOT_MS,
    daysRecorded: past.filter((rate) => rate !== null).length / SLOTS_PER_DAY,
    past: past.slice(-DAYS_CHARTED * SLOTS_PER_DAY).map((rate) => rate && rounded(rate)),
    future: rates.slice(0, DAYS_CHARTED * SLOTS_PER_DAY).map(rounded),
    horizonDays: rates.length / SLOTS_PER_DAY,
    growthPerDay,
    backtest: backtest(past),
    limits: subject.limits.map((rate) => {
      const slots = slotsUntilReached(past, rates, rate);
      return {
        rate: formatRate(rate),
        perSecond: (rate.limit * 1000) / rate.periodMs,
        reachedAt: slots === undefined ? undefined : (endSlot + slots) * SLOT_MS,
      };
    }),
  };
}
