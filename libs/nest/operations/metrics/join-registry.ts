import type { Metric, Registry } from 'prom-client';
import { ConfigError } from '../../../core/config/config-error.js';
import type { Family, Sample } from './family.js';

/** What a prom-client registry needs of a metric. It serves every app that has joined that registry. */
class CollectedMetric {
  /** An OpenMetrics registry rewrites this. */
  name: string;
  readonly type: Family['type'];
  readonly aggregator = 'sum';
  readonly apps = new Map<number, Family>();

  constructor(private readonly family: Pick<Family, 'name' | 'type' | 'help'>) {
    this.name = family.name;
    this.type = family.type;
  }

  async get() {
    const values: Sample[] = [];
    for (const [app, family] of this.apps) {
      for (const { labels = {}, value, metricName } of await family.read()) {
        values.push({ labels: app > 1 ? { ...labels, spillway_app: app } : labels, value, metricName });
      }
    }
    const { name, type, aggregator } = this;
    return { name, aggregator, help: this.family.help, type, values };
  }

  /** The counts also feed the dashboard, so `resetMetrics()` leaves them alone. */
  reset(): void {}
}

/** Adds the families to a registry, and returns the function that takes them out again. */
export function joinRegistry(registry: Registry, families: readonly Family[]): () => void {
  const metrics = families.map(({ name, type, help }) => {
    const metric: unknown = registry.getSingleMetric(name) ?? new CollectedMetric({ name, type, help });
    if (metric instanceof CollectedMetric) return metric;
    throw new ConfigError(
      ['metrics', 'registry'],
      `already has a metric named ${name}; rename that one, or leave this option out to keep Spillway's apart`,
    );
  });
  let app = 1;
  while (metrics.some((metric) => metric.apps.has(app))) app++;
  for (const [index, metric] of metrics.entries()) {
    if (metric.apps.size === 0) registry.registerMetric(metric as unknown as Metric);
    metric.apps.set(app, families[index]!);
  }
  return () => {
    for (const [index, metric] of metrics.entries()) {
      metric.apps.delete(app);
      if (metric.apps.size === 0) registry.removeSingleMetric(families[index]!.name);
    }
  };
}
