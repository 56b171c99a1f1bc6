import type { CanActivate, NestInterceptor } from '@nestjs/common';
import { GUARDS_METADATA, INTERCEPTORS_METADATA } from '@nestjs/common/constants.js';
import { finalize } from 'rxjs';
import { appendLastGuard, enhancersOn, OUR_GUARD } from '../guard/placement.js';
import type { FoundHandler } from '../routes/discovery.js';
import { messageIn } from './message-checkpoint.js';

/** Every handler has it, since a policy may add a `concurrency` limit at any time. */
const holdSlots: NestInterceptor = {
  intercept(context, next) {
    const message = messageIn(context);
    if (!message?.needsSlots) return next.handle();
    return message.takeSlots().then((release) => next.handle().pipe(finalize(() => release?.())));
  },
};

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

  const interceptors = enhancersOn(INTERCEPTORS_METADATA, callback).filter((other) => other !== holdSlots);
  Reflect.defineMetadata(INTERCEPTORS_METADATA, [...interceptors, holdSlots], callback);
}
