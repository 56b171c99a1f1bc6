import { HTTP_CODE_METADATA } from '@nestjs/common/constants.js';
import { isExempt, marksOf } from '../decorators/marks.js';
import type { Settings } from '../options.js';
import type { FoundHandler } from './discovery.js';

/** Where @nestjs/swagger looks. Writing it needs no import, and does nothing in an app without Swagger. */
const API_RESPONSE = 'swagger/apiResponse';

type Responses = Record<string, object>;

const header = (description: string, type = 'string') => ({ description, schema: { type } });
const RETRY_AFTER = { 'Retry-After': header('Seconds to wait before asking again.', 'integer') };

function refusal(description: string): object {
  const text = { type: 'string' };
  const properties = {
    type: text,
    title: text,
    status: { type: 'integer' },
    detail: text,
    retry_after: { type: 'integer' },
    'violated-policies': { type: 'array', items: text },
  };
  const content = { 'application/problem+json': { schema: { type: 'object', properties } } };
  return { description, headers: RETRY_AFTER, content };
}

const OURS: Responses = {
  202: {
    description:
      'Accepted, and will run later. `Location` tells how it stands, and in the end gives its response.',
    headers: { Location: header('The status URL.'), ...RETRY_AFTER },
    content: {
      'application/json': { schema: { type: 'object', properties: { state: { type: 'string' } } } },
    },
  },
  429: refusal('Over a limit. The request did not run.'),
  503: refusal('The service has no capacity for it now. The request did not run.'),
};

function statusesOf({ controller, callback }: FoundHandler, settings: Settings): string[] {
  const [inherited, own] = [marksOf(controller), marksOf(callback)];
  if (isExempt(own, inherited)) return [];
  const { defer, rateLimits } = { ...inherited, ...own };
  const limited = rateLimits !== undefined || Object.keys(settings.limits).length > 0;
  return [defer && '202', limited && '429', (limited || settings.admission !== false) && '503'].filter(
    (status) => typeof status === 'string',
  );
}

function add(target: object, statuses: readonly string[], unlessDocumented: Responses = {}): void {
  if (statuses.length === 0) return;
  const documented = (Reflect.getMetadata(API_RESPONSE, target) as Responses | undefined) ?? unlessDocumented;
  const ours = Object.fromEntries(statuses.map((status) => [status, OURS[status]]));
  Reflect.defineMetadata(API_RESPONSE, { ...ours, ...documented }, target);
}

/**
 * Documents the 202, 429 and 503 that routes can give. What all of a controller's routes share goes on the
 * class, because any response on a method stops Swagger from working out that method's success by itself.
 */
export function documentResponses(handlers: readonly FoundHandler[], settings: Settings): void {
  const byController = new Map<object, [FoundHandler, string[]][]>();
  for (const handler of handlers) {
    const routes = byController.get(handler.controller) ?? [];
    routes.push([handler, statusesOf(handler, settings)]);
    byController.set(handler.controller, routes);
  }
  for (const [controller, routes] of byController) {
    const shared = Object.keys(OURS).filter((status) =>
      routes.every(([, statuses]) => statuses.includes(status)),
    );
    add(controller, shared);
    for (const [{ callback, verb }, statuses] of routes) {
      const success =
        (Reflect.getMetadata(HTTP_CODE_METADATA, callback) as number | undefined) ??
        (verb === 'POST' ? 201 : 200);
      add(
        callback,
        statuses.filter((status) => !shared.includes(status)),
        { [success]: { description: '' } },
      );
    }
  }
}
