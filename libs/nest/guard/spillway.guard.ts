import { Inject, Injectable, type CanActivate, type ExecutionContext } from '@nestjs/common';
import { SpillwayRuntime } from '../runtime.js';
import { OUR_GUARD } from './placement.js';

/**
 * The module runs this ahead of every other guard. Name it in `@UseGuards`, before the app's own guards,
 * only with `global: false`.
 */
@Injectable()
export class SpillwayGuard implements CanActivate {
  static readonly [OUR_GUARD] = true;

  constructor(@Inject(SpillwayRuntime) private readonly runtime: SpillwayRuntime) {}

  canActivate(context: ExecutionContext): boolean | Promise<boolean> {
    return this.runtime.beforeGuards(context);
  }
}
