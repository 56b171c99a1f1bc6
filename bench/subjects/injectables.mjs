// What is measured from inside an app, through the services that it can inject.
import { machineMs } from '../harness/statistics.mjs';
import { saturate, saturateInSlices } from '../load/saturate.mjs';

const HOUR_MS = 3_600_000;
const WATCH_EVERY_MS = 100;

const inject = async (app, name) => app.get((await import('nestjs-spillway'))[name]);

/** Each gives one call, which tells whether its answer was right. */
const CALLS = {
  async consume(app, { rate }) {
    const limiter = await inject(app, 'Limiter');
    return async (key) => (await limiter.consume(key, rate)).allowed;
  },
  async cacheGet(app, { value }) {
    const cache = await inject(app, 'SpillwayCache');
    return async (key) =>
      (await cache.get(key, () => value, { ttl: '1h' })).text.length === value.text.length;
  },
  async cacheManagerWrap(app, { value }) {
    const cache = app.get((await import('@nestjs/cache-manager')).CACHE_MANAGER);
    return async (key) => (await cache.wrap(key, () => value, HOUR_MS)).text.length === value.text.length;
  },
  async isDegraded(app, { feature }) {
    const flags = await inject(app, 'FeatureFlags');
    return () => typeof flags.isDegraded(feature) === 'boolean';
  },
};

let position = 0;

/** `local` calls are answered without I/O. */
export async function time(app, { call, keys, inFlight, ms, local, valueBytes = 0, ...options }) {
  const ask = await CALLS[call](app, { ...options, value: { text: 'x'.repeat(valueBytes) } });
  let wrong = 0;
  const work = async () => (await ask(`${valueBytes}-${position++ % keys}`)) || wrong++;
  const stride = valueBytes > 10_000 ? 1 : 16;
  return { ...(await (local ? saturateInSlices : saturate)(work, { inFlight, ms, stride })), wrong };
}

/** Has Redis and this process remember so many callers. */
export async function meetCallers(app, { callers }) {
  const limiter = await inject(app, 'Limiter');
  const atOnce = 500;
  for (let first = 0; first < callers; first += atOnce)
    await Promise.all(Array.from({ length: atOnce }, (_, n) => limiter.consume(first + n, '10/h')));
}

const samples = [];

/** From now on, samples the CPU signal, whether `feature` is degraded, and whether a `shrink` limit is whole. */
export async function watchHealth(app, { feature }) {
  const [monitor, flags, limiter] = await Promise.all(
    ['HealthMonitor', 'FeatureFlags', 'Limiter'].map((name) => inject(app, name)),
  );
  async function sample() {
    const { allowed } = await limiter.consume(
      samples.length,
      { rate: '1000/s', shrink: true },
      { cost: 1000 },
    );
    samples.push({
      at: machineMs(),
      cpu: monitor.signals.cpu,
      degraded: flags.isDegraded(feature),
      shrunk: !allowed,
    });
  }
  setInterval(() => void sample(), WATCH_EVERY_MS);
}

export const healthSamples = () => samples;
