import type { LimitView, RouteView, StateView } from '#admin-api';

export function ratesOf({ rules }: LimitView): string {
  const words = rules?.map(({ rate, algorithm, shadow }) => {
    const size = algorithm === 'concurrency' ? `${rate.split('/')[0]} at once` : rate;
    return shadow ? `${size} (shadow)` : size;
  });
  return words?.join(', ') ?? 'set per request';
}

/** The dimensions that callers are counted by. */
export function dimensionsOf({ limits, routes }: StateView): string[] {
  const used = [...limits, ...routes.flatMap((route) => route.limits)].map(({ dimension }) => dimension);
  return [...new Set(['ip', ...used])].filter((dimension) => dimension !== 'total');
}

const CAUSES: Record<string, string> = {
  lockout: 'locked out',
  cost: 'cost too high',
  backlog: 'behind the backlog',
  shrunk: 'limit shrunk',
  outage: 'Redis away',
  overload: 'overload',
  denied: 'banned caller',
  feature: 'feature degraded',
  error: 'handler failing',
  timeout: 'handler too slow',
};

/** Why a route's requests are not running as usual, the commonest cause first. */
export function causesOf({ limits, moduleHits, causes }: RouteView): string[] {
  const rates: [words: string, perSecond: number][] = [
    ...limits.map((limit): [string, number] => [`over its ${limit.dimension} limit`, limit.hitsPerSecond]),
    ...Object.entries(moduleHits).map(([dimension, rate]): [string, number] => [
      `over the ${dimension} limit across routes`,
      rate,
    ]),
    ...Object.entries(CAUSES).map(([cause, words]): [string, number] => [words, causes[cause] ?? 0]),
  ];
  return rates
    .filter(([, rate]) => rate > 0)
    .sort((a, b) => b[1] - a[1])
    .map(([words]) => words);
}
