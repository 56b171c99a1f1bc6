import { UseGuards } from '@nestjs/common';
import fc from 'fast-check';
import { ADAPTERS, onRedis } from '../support/app.js';
import { as, AuthGuard } from '../support/auth.js';
import { describeWithRedis } from '../support/redis.js';
import { suiteRedis } from '../support/suite-redis.js';
import { fails, startPages } from './page-app.js';

const step = fc.record({
  action: fc.constantFrom('get', 'get', 'get', 'get', 'end a load', 'fail a load', 'by key', 'by tag'),
  instance: fc.nat(1),
  user: fc.constantFrom('alice', 'bob'),
  /** How far things get before the next step. */
  pauseMs: fc.constantFrom(0, 0, 1, 3),
  /** The origin waits for a later step. */
  slow: fc.boolean(),
});

describeWithRedis('in random interleavings on two instances', () => {
  const redis = suiteRedis();

  it.each([
    ['with a ttl', { ttl: '1h' }],
    ['as a fallback', { ttl: undefined, timeout: '2ms' }],
  ] as const)('%s, no answer crosses a scope or outlives its invalidation', async (_, policy) => {
    const spec = {
      spillway: onRedis(redis.url, { admission: false }),
      cache: { ...policy, scope: 'user', tags: (req: any) => [req.params.id] },
      decorators: [UseGuards(AuthGuard)],
    };
    const apps = [await startPages(ADAPTERS[0], spec), await startPages(ADAPTERS[1], spec)];
    let pages = 0;
    let copiesSeen = 0;

    const property = fc.asyncProperty(fc.array(step, { minLength: 20, maxLength: 30 }), async (steps) => {
      const page = String(++pages);
      let [version, acknowledged, ending] = [0, 0, false];
      const held: ((ok: boolean) => void)[] = [];
      const broken: object[] = [];
      for (const { origin } of apps) {
        origin.answer = async (req) => {
          const answer = { user: req.user.id, version };
          const waits = req.headers['x-slow'] === 'true' && !ending;
          return !waits || (await new Promise((resolve) => held.push(resolve))) ? answer : fails();
        };
      }

      const take = async ({ action, instance, user, slow }: (typeof steps)[number]) => {
        const app = apps[instance];
        if (action === 'get') {
          const oldest = acknowledged;
          const reply = await app.call(`/pages/${page}`, as(user, { 'x-slow': String(slow) }));
          if (reply.status === 500) return;
          if (reply.headers.age) copiesSeen++;
          if (reply.json.user !== user || !(reply.json.version >= oldest))
            broken.push({ user, oldest, got: reply.text });
        } else if (action.endsWith('load')) {
          (slow ? held.pop() : held.shift())?.(action === 'end a load');
        } else {
          const written = ++version;
          await app.cache.invalidate(action === 'by key' ? `/pages/${page}` : { tags: [page] });
          acknowledged = Math.max(acknowledged, written);
        }
      };
      const taken = [];
      for (const one of steps) {
        taken.push(take(one));
        if (one.pauseMs) await new Promise((resolve) => setTimeout(resolve, one.pauseMs));
      }
      ending = true;
      for (const end of held) end(true);
      await Promise.all(taken);
      // Whatever the race left behind must not answer for an origin that is down.
      for (const { origin } of apps) origin.answer = fails;
      await Promise.all(steps.slice(0, 4).map((one) => take({ ...one, action: 'get' })));
      expect(broken).toEqual([]);
    });
    await fc.assert(property, { seed: 5, numRuns: 30, endOnFailure: true });
    expect(copiesSeen).toBeGreaterThan(10);
  });
});
