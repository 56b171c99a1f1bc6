import type { Server } from 'node:http';
import { ConfigurableModuleBuilder, Inject, Module } from '@nestjs/common';
import type { ConfigurableModuleAsyncOptions, DynamicModule, NestModule, Provider } from '@nestjs/common';
import { ApplicationConfig, HttpAdapterHost, LazyModuleLoader, ModulesContainer } from '@nestjs/core';
import { SpillwayCache } from '../core/cache/spillway-cache.js';
import { ConfigError } from '../core/config/config-error.js';
import { SpillwayEvents } from '../core/events/spillway-events.js';
import { FeatureFlags } from '../core/features/feature-flags.js';
import { HealthMonitor } from '../core/health/health-monitor.js';
import { Limiter } from '../core/limiter/limiter.js';
import { BookendsModule } from './bookends.module.js';
import { placeGuards } from './guard/placement.js';
import { SpillwayGuard } from './guard/spillway.guard.js';
import { SpillwayHealthIndicator } from './health/indicator.js';
import { Probes } from './health/probes.js';
import { LimitInspector } from './limits/inspector.js';
import type { SpillwayOptions } from './options.js';
import { expressPlatform } from './platform/express.js';
import { fastifyPlatform } from './platform/fastify.js';
import type { Platform } from './platform/platform.js';
import { findHttpHandlers, type FoundHandler } from './routes/discovery.js';
import { withLiteSwitch } from './routes/lite-handler.js';
import { documentResponses } from './routes/openapi.js';
import { RUNTIME_FACTORY, SpillwayRuntime, type RuntimeFactory } from './runtime.js';
import { checkFieldResolvers, findMessageHandlers } from './transports/discovery.js';
import { placeMessageEnhancers } from './transports/placement.js';

const { ConfigurableModuleClass, MODULE_OPTIONS_TOKEN } = new ConfigurableModuleBuilder<SpillwayOptions>()
  .setClassMethodName('forRoot')
  .setFactoryMethodName('createSpillwayOptions')
  .build();

export type SpillwayAsyncOptions = ConfigurableModuleAsyncOptions<SpillwayOptions, 'createSpillwayOptions'>;

const part = <Part>(
  provide: abstract new (...args: never[]) => Part,
  of: (runtime: SpillwayRuntime) => Part,
) => ({
  provide,
  useFactory: of,
  inject: [SpillwayRuntime],
});

const providers: Provider[] = [
  {
    provide: SpillwayRuntime,
    useFactory: (options: SpillwayOptions, factory?: RuntimeFactory) =>
      factory?.createRuntime(options) ?? new SpillwayRuntime(options),
    inject: [MODULE_OPTIONS_TOKEN, { token: RUNTIME_FACTORY, optional: true }],
  },
  part(Limiter, ({ engine }) => new Limiter(engine)),
  part(LimitInspector, ({ limiter }) => limiter),
  part(SpillwayCache, ({ cache }) => new SpillwayCache(cache)),
  part(FeatureFlags, ({ features }) => features),
  part(HealthMonitor, ({ health }) => health),
  part(SpillwayEvents, ({ events }) => events),
  SpillwayGuard,
  SpillwayHealthIndicator,
];

/** Import it once, in the root module. That protects every route. */
@Module({ imports: [BookendsModule], providers, exports: providers })
export class SpillwayModule extends ConfigurableModuleClass implements NestModule {
  private platform: Platform | undefined;

  static override forRoot(options: SpillwayOptions = {}): DynamicModule {
    return { ...super.forRoot(options), global: true };
  }

  static override forRootAsync(options: SpillwayAsyncOptions): DynamicModule {
    return { ...super.forRootAsync(options), global: true };
  }

  constructor(
    @Inject(SpillwayRuntime) private readonly runtime: SpillwayRuntime,
    @Inject(SpillwayGuard) private readonly guard: SpillwayGuard,
    @Inject(HttpAdapterHost) private readonly adapterHost: HttpAdapterHost,
    @Inject(ApplicationConfig) private readonly config: ApplicationConfig,
    @Inject(ModulesContainer) private readonly modules: ModulesContainer,
    @Inject(LazyModuleLoader) private readonly loader: LazyModuleLoader,
  ) {
    super();
    const { options } = runtime;
    // Nest adds the app's own global guards after this, so ours is first.
    if (options.global) config.getGlobalGuards().unshift(guard);
    this.prepareMessageHandlers();
    // `main.ts` builds the Swagger document before Nest configures this module.
    documentResponses(findHttpHandlers(modules, config), options);
    adapterHost.init$.subscribe(() => this.meetAdapter());
  }

  /** Nest calls this after `main.ts` has set the app up, and before it registers the routes. */
  async configure(): Promise<void> {
    await this.orClose(() => this.attach());
  }

  async onModuleInit(): Promise<void> {
    await this.orClose(() => this.runtime.start());
  }

  async onApplicationShutdown(): Promise<void> {
    await this.runtime.close();
  }

  private prepareMessageHandlers(): FoundHandler[] {
    const handlers = findMessageHandlers(this.modules);
    const guard = this.runtime.options.global ? this.guard : undefined;
    for (const handler of handlers) placeMessageEnhancers(handler, guard);
    return handlers;
  }

  private meetAdapter(): void {
    const adapter = this.adapterHost.httpAdapter as HttpAdapterHost['httpAdapter'] | null | undefined;
    if (!adapter) return;
    if (adapter.getType() === 'express') this.platform = expressPlatform(adapter.getInstance());
    if (adapter.getType() === 'fastify') this.platform = fastifyPlatform(adapter.getInstance());
  }

  private attach(): void {
    const { runtime, config, platform } = this;
    if (platform === undefined)
      throw new ConfigError([], 'needs the Express or the Fastify adapter', 'SpillwayModule');
    if ([...this.modules.values()].filter(({ metatype }) => metatype === SpillwayModule).length > 1) {
      throw new ConfigError([], 'is imported twice; call forRoot once, in the root module', 'SpillwayModule');
    }
    const messageHandlers = this.prepareMessageHandlers();
    checkFieldResolvers(messageHandlers, this.modules);
    const found = [...findHttpHandlers(this.modules, config).map(withLiteSwitch), ...messageHandlers];
    const handlers = found.map((handler) => placeGuards(handler, config));
    const server = this.adapterHost.httpAdapter.getHttpServer() as Server;
    runtime.attach(handlers, {
      server,
      app: this.adapterHost.httpAdapter.getInstance<object>(),
      platform,
      globalPrefix: config.getGlobalPrefix(),
      versioning: config.getVersioning(),
    });
    for (const endpoint of new Probes(runtime, this.loader).endpoints()) runtime.gate.mount(endpoint);
  }

  /** Nest closes nothing when a boot fails, and open connections would keep the process alive. */
  private async orClose(step: () => unknown): Promise<void> {
    try {
      await step();
    } catch (error) {
      await this.runtime.close();
      throw error;
    }
  }
}
