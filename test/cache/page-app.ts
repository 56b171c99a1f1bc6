import { Get } from '@nestjs/common';
import { CacheFallback, SpillwayCache, type CacheFallbackOptions } from 'nestjs-spillway';
import { startApp, type Adapter, type AppSpec } from '../support/app.js';
import { route } from '../support/route.js';

export interface PageSpec extends AppSpec {
  cache?: Partial<CacheFallbackOptions>;
  decorators?: MethodDecorator[];
}

export const fails = () => {
  throw new Error('The origin is down');
};

/** An app with the cached route `/pages/:id`, whose `origin.answer` a test may replace. */
export async function startPages(adapter: Adapter, { cache, decorators = [], ...spec }: PageSpec = {}) {
  const origin = { loads: 0, answer: (_req: any, _res: any): unknown => ({ load: origin.loads }) };
  const pages = route(
    [Get('pages/:id'), CacheFallback({ scope: 'public', ttl: '1h', ...cache }), ...decorators],
    (req, res) => {
      origin.loads++;
      return origin.answer(req, res);
    },
  );
  const app = await startApp(adapter, { controllers: [pages], ...spec });
  return { ...app, origin, cache: app.nest.get(SpillwayCache) as SpillwayCache };
}
