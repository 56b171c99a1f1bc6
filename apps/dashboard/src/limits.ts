import type { LimitView, StateView } from '#admin-api';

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
