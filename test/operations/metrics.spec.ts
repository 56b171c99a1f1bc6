import { Controller, Get } from '@nestjs/common';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Counter, Registry } from 'prom-client';
import { ADAPTERS, closeAll, policyFile, startInstance } from './instance.js';

afterEach(closeAll);

describe.each(ADAPTERS)('metrics on %s', (adapter) => {
  test('count by route pattern, dimension and rung, never by path or caller', async () => {
    const shadow = policyFile('routes:\n  GET /ping: { limits: { ip: { rate: 1/min, shadow: true } } }\n');
    const [app, neighbour] = await Promise.all([
      startInstance(adapter, { policyFile: shadow }),
      startInstance(adapter),
    ]);
    await app.statuses(7, 'POST /login');
    await app.statuses(3, 'GET /products/4711');
    await app.statuses(3, 'GET /ping');
    await app.send('GET /no-such-page');
    const text = await app.metrics();
    expect(text.split('\n')).toEqual(
      expect.arrayContaining([
        'requests_total{endpoint="POST /login",status="200",rung="live"} 5',
        'requests_total{endpoint="POST /login",status="429",rung="refused"} 2',
        'requests_total{endpoint="unmatched",status="404",rung="live"} 1',
        expect.stringMatching(
          /^requests_total\{endpoint="GET \/products\/:id",status="200",rung="(cached|stale)"\} 1$/,
        ),
        'rate_limit_hits_total{endpoint="POST /login",limit_type="ip"} 2',
        'rate_limit_hits_total{endpoint="POST /login",limit_type="total"} 0',
        'rate_limit_hits_total{endpoint="GET /products/:id",limit_type="ip"} 1',
        'rate_limit_hits_total{endpoint="GET /ping",limit_type="ip"} 0',
        'spillway_shadow_hits_total{endpoint="GET /ping",limit_type="ip"} 2',
        'request_latency_seconds_bucket{le="+Inf",endpoint="POST /login"} 5',
        'request_latency_seconds_count{endpoint="POST /login"} 5',
        'spillway_feature_degraded{feature="recommendations"} 0',
        'spillway_cache_reads_total{tier="local"} 1',
      ]),
    );
    expect(text).not.toMatch(/\/4711|192\.0\.2|no-such-page/);
    expect(await neighbour.metrics()).not.toContain('requests_total{');
  });
});

test('the docs list exactly the metrics that there are', async () => {
  const text = await (await startInstance('express')).metrics();
  const docs = readFileSync(join(__dirname, '../../docs/operating.md'), 'utf8');
  const pairs = (source: string, pattern: RegExp) =>
    Array.from(source.matchAll(pattern), ([, name, type]) => `${name} ${type}`).sort();
  expect(pairs(docs, /^\| `(\w+)` +\| (counter|gauge|histogram) /gm)).toEqual(
    pairs(text, /^# TYPE (\w+) (\w+)$/gm),
  );
});

describe("the app's own registry", () => {
  test('is joined without a token, shared by two apps, and left clean', async () => {
    const registry = new Registry();
    const options = { admin: {}, metrics: { registry } };
    const apps = [await startInstance('express', options), await startInstance('fastify', options)];
    for (const app of apps) await app.send('GET /ping');
    expect((await registry.metrics()).match(/^requests_total.*/gm)).toEqual([
      'requests_total{endpoint="GET /ping",status="200",rung="live"} 1',
      'requests_total{endpoint="GET /ping",status="200",rung="live",spillway_app="2"} 1',
    ]);
    await closeAll();
    expect(registry.getMetricsAsArray()).toEqual([]);
  });

  test('may be an OpenMetrics one', async () => {
    const app = await startInstance('express', {
      metrics: { registry: new Registry(Registry.OPENMETRICS_CONTENT_TYPE) },
    });
    await app.send('GET /ping');
    await app.metrics();
    expect(await app.metrics()).toMatch(/^requests_total\{endpoint="GET \/ping".* 1$[^]*# EOF\n$/m);
  });

  test('stops boot if it has one of the names already', async () => {
    const registry = new Registry();
    new Counter({ name: 'requests_total', help: "The app's own.", registers: [registry] }).inc();
    await expect(startInstance('express', { metrics: { registry } })).rejects.toThrow(
      'already has a metric named requests_total',
    );
    expect(registry.getMetricsAsArray()).toHaveLength(1);
  });

  test("is served by the app's own route, if it has one at that path", async () => {
    @Controller()
    class Own {
      @Get('metrics')
      metrics() {
        return 'own';
      }
    }
    const app = await startInstance('express', { controllers: [Own], metrics: { registry: new Registry() } });
    expect((await app.send('GET /metrics')).body).toBe('own');
  });
});
