import { Global, Module } from '@nestjs/common';
import { RUNTIME_FACTORY } from '../runtime.js';
import { SpillwayTesting } from './spillway-testing.js';

export { SpillwayTesting, type DeferredRequest } from './spillway-testing.js';

/** Import it beside the app's root module, to run Spillway with no Redis, no load and a fake clock. */
@Global()
@Module({
  providers: [SpillwayTesting, { provide: RUNTIME_FACTORY, useExisting: SpillwayTesting }],
  exports: [SpillwayTesting, RUNTIME_FACTORY],
})
export class SpillwayTestingModule {}
