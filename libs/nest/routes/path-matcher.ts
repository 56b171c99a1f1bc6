import { METHODS } from 'node:http';
import findMyWay, { type HTTPMethod } from 'find-my-way';
import type { Route } from './route.js';

/** Express's `{/:id}` groups become one pattern with the group and one without; `*rest` becomes `*`. */
function spellings(pattern: string): string[] {
  const group = /\{([^{}]*)\}/.exec(pattern);
  if (group === null) return [pattern.replace(/(\*\w*|\(\.\*\)).*$/, '*')];
  return [group[1]!, ''].flatMap((choice) => spellings(pattern.replace(group[0], () => choice)));
}

/**
 * Guesses a request's route ahead of the framework, for its priority and latency record. The guard
 * corrects a wrong guess.
 */
export class PathMatcher {
  private readonly router = findMyWay({
    caseSensitive: false,
    ignoreTrailingSlash: true,
    maxParamLength: 16_384,
    querystringParser: () => undefined,
  });

  constructor(routes: readonly Route[]) {
    const taken = new Map<string, Route>();
    for (const route of routes) {
      const { verb, paths } = route.handler;
      for (const path of paths.flatMap(spellings)) {
        for (const method of verb === 'ALL' ? METHODS : [verb]) {
          const shape = `${method} ${path.toLowerCase().replace(/:\w+/g, ':')}`;
          const rival = taken.get(shape) ?? route;
          if (rival !== route) rival.ambiguous = route.ambiguous = true;
          else if (!taken.has(shape)) this.add(method, path, route);
          taken.set(shape, rival);
        }
      }
    }
  }

  find(method: string, url: string): Route | undefined {
    const found =
      this.router.find(method as HTTPMethod, url) ??
      (method === 'HEAD' ? this.router.find('GET', url) : null);
    return found?.store as Route | undefined;
  }

  private add(method: string, path: string, route: Route): void {
    try {
      this.router.on(method as HTTPMethod, path || '/', () => {}, route);
    } catch {
      // A pattern that only Express reads. Its requests count as unmatched until they reach the guard.
      route.ambiguous = true;
    }
  }
}
