import type { SpillwayRuntime } from '../runtime.js';

/** Typed as Terminus 11 has it, so that it fits both majors. On 12 the status may also be `degraded`. */
export type IndicatorResult = Record<string, { status: 'up'; degraded?: true; [detail: string]: unknown }>;

/** Our parts as Terminus results. Overload and a lost Redis are `degraded`, so they never empty a pool. */
export function componentsOf(
  runtime: SpillwayRuntime,
  detailed: boolean,
  degradedAs: 'degraded' | 'up',
): IndicatorResult {
  const status = degradedAs as 'up';
  const result = (degraded: boolean, details: object): IndicatorResult[string] => ({
    ...(degraded ? { status, degraded } : { status: 'up' }),
    ...(detailed && details),
  });
  const { health, admission, features, redisUp } = runtime;
  const degradedFeatures = features.list().filter(({ degraded }) => degraded);
  return {
    load: result(health.level !== 'normal' || admission.shedding, {
      level: health.level,
      signals: health.signals,
      ...admission.stats(),
    }),
    features: result(degradedFeatures.length > 0, { lite: degradedFeatures.map(({ name }) => name) }),
    ...(redisUp.size > 0 && {
      redis: result([...redisUp.values()].includes(false), Object.fromEntries(redisUp)),
    }),
  };
}
