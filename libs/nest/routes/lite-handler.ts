import { ROUTE_ARGS_METADATA } from '@nestjs/common/constants.js';
import { RouteParamtypes } from '@nestjs/common/enums/route-paramtypes.enum.js';
import { marksOf } from '../decorators/marks.js';
import { exchangeOf } from '../gate/exchange.js';
import type { Callback, FoundHandler } from './discovery.js';

const SWITCHED = Symbol.for('spillway.switched');

type ArgumentsMetadata = Record<string, { index: number }>;

/**
 * Replaces a `@Degrade` route's method with one that calls the lighter method for requests on that rung, so the
 * lighter handler runs inside the route's own guards, pipes and interceptors. The method learns which
 * request it serves from a hidden `@Req()` after its own arguments.
 */
export function withLiteSwitch(handler: FoundHandler): FoundHandler {
  const { controller, methodName } = handler;
  const prototype = controller.prototype as Record<string, Callback>;
  const full = prototype[methodName]!;
  if (SWITCHED in full || !(marksOf(full).degrade ?? marksOf(controller).degrade))
    return { ...handler, callback: full };

  const declared = (Reflect.getMetadata(ROUTE_ARGS_METADATA, controller, methodName) ??
    {}) as ArgumentsMetadata;
  const index = Math.max(full.length, ...Object.values(declared).map((argument) => argument.index + 1));
  const request = { [`${RouteParamtypes.REQUEST}:${index}`]: { index, data: undefined, pipes: [] } };
  Reflect.defineMetadata(ROUTE_ARGS_METADATA, { ...declared, ...request }, controller, methodName);

  function switched(this: Record<string, Callback>, ...args: unknown[]): unknown {
    const exchange = args[index] ? exchangeOf(args[index]) : undefined;
    const lite = exchange?.rung === 'lite' ? exchange.route?.degrade?.handler : undefined;
    return (lite === undefined ? full : this[lite]!).apply(this, args.slice(0, index));
  }
  Object.defineProperties(switched, { name: { value: full.name }, [SWITCHED]: { value: true } });
  for (const key of Reflect.getMetadataKeys(full))
    Reflect.defineMetadata(key, Reflect.getMetadata(key, full), switched);
  Object.defineProperty(prototype, methodName, { value: switched, writable: true, configurable: true });
  return { ...handler, callback: switched as Callback };
}
