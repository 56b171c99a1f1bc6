import type { CanActivate } from '@nestjs/common';
import { GUARDS_METADATA } from '@nestjs/common/constants.js';
import type { ApplicationConfig } from '@nestjs/core';
import { exchangeOf } from '../gate/exchange.js';
import type { FoundHandler, Handler } from '../routes/discovery.js';

export const OUR_GUARD = Symbol.for('spillway.guard');

/**
 * Nest runs a method's own guards last, so this goes at the end of them. Metadata belongs to the class and
 * not to an app, so it finds its app through the request.
 */
const afterGuards: CanActivate = {
  canActivate(context) {
    const passage = context.getType() === 'http' ? exchangeOf(context.getArgByIndex(0))?.passage : undefined;
    return passage === undefined || passage.cleared || passage.afterGuards();
  },
};

const guardsOn = (target: object) => (Reflect.getMetadata(GUARDS_METADATA, target) ?? []) as object[];
const isOurs = (guard: object) => OUR_GUARD in guard || OUR_GUARD in guard.constructor;

/** Finds out which guards Nest will run on a handler, and adds our second step after the app's. */
export function placeGuards(handler: FoundHandler, config: ApplicationConfig): Handler {
  const own = guardsOn(handler.callback).filter((guard) => guard !== afterGuards);
  const guards = [...config.getGlobalGuards(), ...guardsOn(handler.controller), ...own];
  const guarded = config.getGlobalRequestGuards().length > 0 || !guards.every(isOurs);
  if (guarded) Reflect.defineMetadata(GUARDS_METADATA, [...own, afterGuards], handler.callback);
  return { ...handler, guarded, protected: guards.some(isOurs) };
}
