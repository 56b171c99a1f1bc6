import { Inject, Module } from '@nestjs/common';
import { HttpAdapterHost, ModulesContainer } from '@nestjs/core';
import { SpillwayRuntime } from './runtime.js';

/**
 * Boots after all of the app's modules and stops before any of them, so that a deferred request never
 * meets a database that is not yet open or already closed. A global module has the opposite order.
 */
@Module({})
export class BookendsModule {
  constructor(
    @Inject(SpillwayRuntime) private readonly runtime: SpillwayRuntime,
    @Inject(ModulesContainer) modules: ModulesContainer,
    @Inject(HttpAdapterHost) adapterHost: HttpAdapterHost,
  ) {
    // Nest starts modules from the farthest to the nearest, and destroys them in reverse.
    for (const module of modules.values()) if (module.metatype === BookendsModule) module.distance = -1;

    // From Nest 12 the adapter may answer 503 before any module is destroyed.
    adapterHost.init$.subscribe(() => {
      const adapter = adapterHost.httpAdapter as { beforeClose?: () => unknown } | null | undefined;
      const beforeClose = adapter?.beforeClose?.bind(adapter);
      if (adapter && beforeClose) adapter.beforeClose = () => this.onModuleDestroy().then(beforeClose);
    });
  }

  onApplicationBootstrap(): void {
    this.runtime.phase = 'ready';
    // An instance that only drains need never listen.
    if (this.runtime.options.defer.role === 'drain') setImmediate(() => this.runtime.startDraining());
  }

  async onModuleDestroy(): Promise<void> {
    await this.runtime.drained;
    await this.runtime.beginStopping();
  }
}
