import { formatRate } from '../../../core/limiter/rate.js';
import { describeChange, type Override } from '../../../core/policy/override.js';
import type { LimitSummary } from '../../routes/route-table.js';
import type { Desk } from '../desk.js';
import type { LimitView, OverrideView, PolicyView } from './views.js';

export function limitView({ dimension, rules }: LimitSummary): LimitView {
  return {
    dimension,
    rules: rules?.map((rule) => ({
      rate: formatRate(rule),
      algorithm: rule.algorithm.name,
      shadow: rule.shadow,
    })),
  };
}

export function overrideView({ policy }: Desk, override: Override): OverrideView {
  return { ...override, summary: describeChange(override), dormant: policy.dormant.get(override.id) };
}

export function fileView({ policy, file }: Desk): Pick<PolicyView, 'file' | 'presets'> {
  const active = new Set(policy.overrides.map((override) => override.kind === 'preset' && override.preset));
  return {
    file: file && { path: file.path, error: file.error },
    presets: Object.entries(policy.file.presets ?? {}).map(([name, changes]) => ({
      name,
      active: active.has(name),
      changes,
    })),
  };
}

/** The policy that this instance enforces, and what has been laid over it. */
export function policyView(desk: Desk): PolicyView {
  const { routes } = desk.runtime;
  return {
    ...fileView(desk),
    limits: routes.moduleLimits().map(limitView),
    routes: routes
      .list()
      .map(({ id, priority, rungs, limits }) => ({ id, priority, rungs, limits: limits.map(limitView) })),
    overrides: desk.policy.overrides.map((override) => overrideView(desk, override)).reverse(),
  };
}
