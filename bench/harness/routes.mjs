import { ROOMY } from './apps.mjs';

/** Routes `r0`, `r1` and so on, each with one limit by address unless `route` says otherwise. */
export const manyRoutes = (count, route) =>
  Array.from({ length: count }, (_, n) => ({ path: `r${n}`, limits: { ip: ROOMY }, ...route }));

/** Requests that go round those routes, from a thousand callers. */
export const overRoutes = (count, request) => ({ path: '/r{n}', paths: count, callers: 1000, ...request });
