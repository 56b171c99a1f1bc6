import type { CanActivate } from '@nestjs/common';
import { GUARDS_METADATA } from '@nestjs/common/constants.js';
import type { ApplicationConfig } from '@nestjs/core';
import { exchangeOf } from '../gate/exchange.js';
import type { FoundHandler, Handler } from '../routes/discovery.js';
import { messageIn } from '../transports/message-checkpoint.js';

export const OUR_GUARD = Symbol.for('spillway.guard');

/** The second step. Metadata belongs to a class and not to an app, so it finds its app through the request. */
const lastGuard: CanActivate = {
  canActivate(context) {
    const underWay =
      context.getType() === 'http' ? exchangeOf(context.getArgByIndex(0))?.passage : messageIn(context);
    return underWay === undefined || underWay.cleared || underWay.afterGuards();
  },
};

export function enhancersOn(key: string, target: object): object[] {
  return (Reflect.getMetadata(key, target) ?? []) as object[];
}

const appGuardsOn = (target: object) =>
  enhancersOn(GUARDS_METADATA, target).filter((guard) => guard !== lastGuard);
const isOurs = (guard: object) => OUR_GUARD in guard || OUR_GUARD in guard.constructor;

/** Nest runs a method's own guards last, so the second step goes at the end of those. */
export function appendLastGuard(callback: object): void {
  Reflect.defineMetadata(GUARDS_METADATA, [...appGuardsOn(callback), lastGuard], callback);
}

/** Finds out which guards Nest will run on a handler, and adds the second step if the app has any. */
export function placeGuards(handler: FoundHandler, config: ApplicationConfig): Handler {
  const guards = [
    ...config.getGlobalGuards(),
    ...appGuardsOn(handler.controller),
    ...appGuardsOn(handler.callback),
  ];
  const guarded = config.getGlobalRequestGuards().length > 0 || !guards.every(isOurs);
  if (guarded) appendLastGuard(handler.callback);
  return { ...handler, guarded, protected: guards.some(isOurs) };
}
