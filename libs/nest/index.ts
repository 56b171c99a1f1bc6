export { SpillwayCache, type CacheGetOptions } from '../core/cache/spillway-cache.js';
export { FeatureFlags } from '../core/features/feature-flags.js';
export { HealthMonitor } from '../core/health/health-monitor.js';
export { ConfigError, Limiter, RedisUnavailableError, SpillwayEvents } from '../core/index.js';
export type * from '../core/events/event-map.js';
export type {
  AlgorithmName,
  ConsumeOptions,
  Decision,
  Duration,
  RedisTarget,
  RuleOptions,
} from '../core/index.js';
export { CacheFallback, Defer, Degrade, Priority, RateLimit, SkipSpillway } from './decorators/decorators.js';
export type {
  CacheFallbackOptions,
  DeferOptions,
  DegradeOptions,
  RateLimitOptions,
} from './decorators/marks.js';
export { SpillwayGuard } from './guard/spillway.guard.js';
export { enableGracefulShutdown, type GracefulShutdownOptions } from './health/graceful-shutdown.js';
export { SpillwayHealthIndicator } from './health/indicator.js';
export type { BudgetState } from './limits/budget-state.js';
export { LimitInspector } from './limits/inspector.js';
export type { Limits, RouteRule, RouteRules, SpillwayOptions } from './options.js';
export { SpillwayModule, type SpillwayAsyncOptions } from './spillway.module.js';
