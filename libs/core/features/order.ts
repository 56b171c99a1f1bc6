import type { Feature } from './feature.js';

/** How long the features just degraded get to relieve the service, before more important ones follow. */
const RELIEF_MS = 1500;
const LONGEST_REPRIEVE_MS = 5500;
const HEAD_START_SHARE = 0.25;

/** Features degrade a priority at a time, least important first, and return the other way round. */
export class Order {
  private last = { rank: 0, atMs: -Infinity };

  degrade(features: Feature[], nowMs: number): void {
    for (const feature of features.toSorted((a, b) => b.rank - a.rank)) {
      const { pressure, rank, share } = feature;
      if (!pressure || share === 0) continue;
      const othersWentFirst = rank < this.last.rank && nowMs - this.last.atMs < RELIEF_MS;
      if (othersWentFirst && nowMs - pressure.sinceMs < LONGEST_REPRIEVE_MS) continue;
      feature.degrade(pressure.cause, nowMs);
      this.last = { rank, atMs: nowMs };
    }
  }

  restore(features: Feature[], nowMs: number): void {
    const ready = features.filter((feature) => feature.mayReturn(nowMs));
    const firstRank = Math.min(
      ...ready.filter(({ share }) => share < HEAD_START_SHARE).map(({ rank }) => rank),
    );
    for (const feature of ready) if (feature.share > 0 || feature.rank <= firstRank) feature.stepBack(nowMs);
  }
}
