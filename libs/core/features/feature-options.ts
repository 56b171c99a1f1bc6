import { z } from 'zod';
import { ConfigError } from '../config/config-error.js';
import { name } from '../config/fields.js';
import { PRIORITIES } from '../events/event-map.js';
import { checkThreshold } from '../health/signals.js';

const thresholds = z
  .record(name, z.number())
  .refine((bySignal) => Object.keys(bySignal).length > 0, 'must name a signal');

const featureSchema = z.strictObject({
  /** It degrades when any of these signals is above its value. Default: it follows the level. */
  degradeAbove: thresholds.optional(),
  /** It returns when all of these are below their values. Default: a tenth under `degradeAbove`. */
  restoreBelow: thresholds.optional(),
  /** Less important features degrade first and return last. Default: that of its most important route. */
  priority: z.enum(PRIORITIES).optional(),
});
export type FeatureOptions = z.input<typeof featureSchema>;

export const featuresSchema = z.record(name, featureSchema);
export type FeaturesOptions = z.input<typeof featuresSchema>;

export const featureLayerSchema = z.object({
  features: featuresSchema.optional(),
  /** Features to keep degraded, whatever the signals say. */
  degrade: z.array(name).optional(),
});
/** What a policy file or a preset lays over the code's features. */
export type FeatureLayer = z.input<typeof featureLayerSchema>;

/** A new `degradeAbove` drops the `restoreBelow` that was chosen for the old one. */
export function layOver(code: FeatureOptions = {}, layer: FeatureOptions = {}): FeatureOptions {
  return {
    degradeAbove: layer.degradeAbove ?? code.degradeAbove,
    restoreBelow: layer.restoreBelow ?? (layer.degradeAbove ? undefined : code.restoreBelow),
    priority: layer.priority ?? code.priority,
  };
}

export function checkFeature(feature: string, options: FeatureOptions, signals: readonly string[]): void {
  for (const side of ['degradeAbove', 'restoreBelow'] as const) {
    for (const [signal, value] of Object.entries(options[side] ?? {})) {
      const path = ['features', feature, side, signal];
      checkThreshold(path, signal, value, signals);
      const above = options.degradeAbove?.[signal] ?? Infinity;
      if (value > above) throw new ConfigError(path, `must not be above degradeAbove, which is ${above}`);
    }
  }
}
