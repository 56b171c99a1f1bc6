import type { CanActivate, NestInterceptor } from '@nestjs/common';
import { GUARDS_METADATA, INTERCEPTORS_METADATA } from '@nestjs/common/constants.js';
import { finalize } from 'rxjs';
import { marksOf } from '../decorators/marks.js';
import { appendLastGuard, enhancersOn, OUR_GUARD } from '../guard/placement.js';
import type { Limits } from '../options.js';
import type { FoundHandler } from '../routes/discovery.js';
import { messageIn } from './message-checkpoint.js';

const holdSlots: NestInterceptor = {
  async intercept(context, next) {
    const release = await messageIn(context)?.takeSlots();
    return release ? next.handle().pipe(finalize(release)) : next.handle();
  },
};

function mayCountSlots(limits: Limits): boolean {
  const rules = Object.values(limits ?? {}).flat();
  return rules.some(
    (rule) => typeof rule === 'function' || (typeof rule === 'object' && rule?.algorithm === 'concurrency'),
  );
}

/**
 * Nest binds gateways before it configures modules, so their enhancers go on early. `guard` is the app's
 * first step when the module protects everything: Nest 11 runs no global guard on a gateway.
 */
export function placeMessageEnhancers(
  handler: FoundHandler,
  moduleLimits: Limits,
  guard: CanActivate | undefined,
): void {
  const { controller, callback, transport } = handler;
  appendLastGuard(callback);
  if (guard && transport === 'ws') {
    const others = enhancersOn(GUARDS_METADATA, controller).filter(
      (other) => !(OUR_GUARD in other.constructor),
    );
    Reflect.defineMetadata(GUARDS_METADATA, [guard, ...others], controller);
  }

  const own = [controller, callback].flatMap((target) => marksOf(target).rateLimits ?? []);
  const interceptors = enhancersOn(INTERCEPTORS_METADATA, callback);
  if (
    [moduleLimits, ...own.map(({ limits }) => limits)].some(mayCountSlots) &&
    !interceptors.includes(holdSlots)
  ) {
    Reflect.defineMetadata(INTERCEPTORS_METADATA, [...interceptors, holdSlots], callback);
  }
}
