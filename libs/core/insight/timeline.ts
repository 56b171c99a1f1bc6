import { RUNGS, type Rung } from '../events/event-map.js';
import type { Store } from '../policy/store/store.js';

const SECONDS_SHOWN = 300;
const TTL_MS = (SECONDS_SHOWN + 120) * 1000;
/** Every instance has added a second by then. */
const SETTLED_AFTER_MS = 1300;

const keyOf = (minute: number) => `timeline:v1:${minute}`;

export interface TimelineView {
  /** When the first second began. */
  startAt: number;
  answers: Record<Rung, number[]>;
}

/** Answers by rung for each of the last 300 seconds. Instances add to the same counters, so it outlives them. */
export class Timeline {
  constructor(private readonly store: Store) {}

  /** Spreads `answers`, in the order of `RUNGS`, over the seconds from `from` up to `to`: several after a stall. */
  async add(from: number, to: number, answers: readonly number[]): Promise<void> {
    const seconds = Math.min(Math.max(to - from, 1), SECONDS_SHOWN);
    const byMinute = new Map<number, Record<string, number>>();
    for (let step = 0; step < seconds; step++) {
      const second = to - seconds + step;
      const minute = Math.floor(second / 60);
      for (const [index, total] of answers.entries()) {
        const count = Math.floor((total * (step + 1)) / seconds) - Math.floor((total * step) / seconds);
        if (count > 0)
          byMinute.set(minute, { ...byMinute.get(minute), [`${second % 60}:${RUNGS[index]}`]: count });
      }
    }
    await Promise.all(
      Array.from(byMinute, ([minute, counts]) => this.store.add(keyOf(minute), counts, TTL_MS)),
    );
  }

  async read(): Promise<TimelineView> {
    const start = Math.floor((this.store.now() - SETTLED_AFTER_MS) / 1000) - SECONDS_SHOWN + 1;
    const firstMinute = Math.floor(start / 60);
    const minutes = await Promise.all(
      Array.from({ length: SECONDS_SHOWN / 60 + 1 }, (_, index) =>
        this.store.read(keyOf(firstMinute + index)),
      ),
    );
    const countsOf = (rung: Rung) =>
      Array.from({ length: SECONDS_SHOWN }, (_, index) => {
        const second = start + index;
        return Number(minutes[Math.floor(second / 60) - firstMinute]![`${second % 60}:${rung}`] ?? 0);
      });
    const answers = Object.fromEntries(RUNGS.map((rung) => [rung, countsOf(rung)]));
    return { startAt: start * 1000, answers: answers as TimelineView['answers'] };
  }
}
