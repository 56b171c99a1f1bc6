import type { CanActivate } from '@nestjs/common';
import { GUARDS_METADATA, INTERCEPTORS_METADATA } from '@nestjs/common/constants.js';
import { appendLastGuard, enhancersOn, OUR_GUARD } from '../guard/placement.js';
import type { FoundHandler } from '../routes/discovery.js';
import { holdSlots } from './slots.js';

/**
 * Nest binds gateways before it configures modules, so their enhancers go on early. `guard` is the app's
 * first step when the module protects everything: Nest 11 runs no global guard on a gateway.
 */
export function placeMessageEnhancers(handler: FoundHandler, guard: CanActivate | undefined): void {
  const { controller, callback, transport } = handler;
  appendLastGuard(callback);
  if (guard && transport === 'ws') {
    const others = enhancersOn(GUARDS_METADATA, controller).filter(
      (other) => !(OUR_GUARD in other.constructor),
    );
    Reflect.defineMetadata(GUARDS_METADATA, [guard, ...others], controller);
  }

  if (!handler.takesSlots) return;
  const interceptors = enhancersOn(INTERCEPTORS_METADATA, callback).filter((other) => other !== holdSlots);
  Reflect.defineMetadata(INTERCEPTORS_METADATA, [...interceptors, holdSlots], callback);
}
