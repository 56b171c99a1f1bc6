import { once } from 'node:events';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import { inspect } from 'node:util';
import { until } from '../../test/support/until.js';
import { readQuotas, retryAfterMs } from './headers.js';
import { createClient, type ClientOptions } from './index.js';

type Reply = (response: ServerResponse, request: IncomingMessage) => void;

const reply =
  (status: number, headers = {}, body: unknown = ''): Reply =>
  (response) =>
    response.writeHead(status, headers).end(typeof body === 'string' ? body : JSON.stringify(body));
const ok = (body = 'ok', headers = {}) => reply(200, headers, body);
const refused = (seconds = 0) => reply(429, { 'spillway-refused': 'limit', 'retry-after': seconds });
const deferred = (location = '/jobs/secret') =>
  reply(202, { 'spillway-degraded': 'deferred', location, 'retry-after': 0 });
const status = (body: object) => reply(200, {}, body);
const done = (response: object) =>
  status({ state: 'done', response: { status: 201, headers: {}, ...response } });
const hangUp: Reply = (response) => response.destroy();
const POST = { method: 'POST', body: 'order' };

const closers: (() => void)[] = [];
afterEach(() => closers.splice(0).forEach((close) => close()));

/** A server that gives these replies in turn, and then the last one for ever. */
async function serve(replies: Reply[], options: ClientOptions = {}) {
  const seen: { method?: string; url?: string; headers: any; body: string; at: number }[] = [];
  const server = createServer((request, response) => {
    let body = '';
    request.on('data', (chunk) => (body += chunk));
    request.on('end', () => {
      seen.push({
        method: request.method,
        url: request.url,
        headers: request.headers,
        body,
        at: performance.now(),
      });
      replies[Math.min(seen.length, replies.length) - 1](response, request);
    });
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  closers.push(() => server.close().closeAllConnections());
  const baseUrl = `http://127.0.0.1:${(server.address() as any).port}`;
  const client = createClient({ baseUrl, ...options });
  const read = async (path = '/', init = {}) => {
    const answer = await client.fetch(path, init);
    return `${answer.rung} ${await answer.text()}`.trim();
  };
  return { client, read, seen, baseUrl };
}

describe('a last copy', () => {
  it('is not made of a repeat that went out after another user signed in', async () => {
    let user = 'alice';
    const signsBobIn: Reply = (response, request) => {
      user = 'bob';
      refused()(response, request);
    };
    const { read } = await serve([signsBobIn, ok('for bob'), reply(429)], {
      identity: () => user,
      retries: 1,
    });
    expect(await read()).toBe('live for bob');
    user = 'alice';
    expect(await read()).toBe('refused');
  });

  it.each([
    ['/a', 'refused'],
    ['/b', 'local old'],
  ])('of /a that is read after a DELETE of %s gives "%s"', async (deleted, expected) => {
    const { client, read } = await serve([ok('old'), reply(204), reply(429)], { retries: 0 });
    const unread = await client.fetch('/a');
    await client.fetch(deleted, { method: 'DELETE' });
    await unread.text();
    expect(await read('/a')).toBe(expected);
  });
});

describe('rungs', () => {
  it.each(['cached', 'stale', 'lite'])('reports %s', async (rung) => {
    const { read } = await serve([ok('a', { 'spillway-degraded': rung })]);
    expect(await read()).toBe(`${rung} a`);
  });

  it('stands in for fetch', async () => {
    const { client, baseUrl } = await serve([ok()]);
    const { fetch } = client;
    const answer = await fetch(new Request(`${baseUrl}/a`));
    expect([answer.rung, answer.url, answer.status, await answer.text()]).toEqual([
      'live',
      `${baseUrl}/a`,
      200,
      'ok',
    ]);
  });

  it('names a bad option', () => {
    expect(() => createClient({ maxWaitMs: '5s' as any })).toThrow('maxWaitMs must be a number');
  });
});

describe('retries', () => {
  it('repeats a refused POST after Retry-After, with the same key and bytes', async () => {
    const { read, seen } = await serve([refused(1), ok()]);
    const body = new FormData();
    body.set('item', 'tea');
    expect(await read('/', { method: 'POST', body })).toBe('live ok');
    expect(seen[1].at - seen[0].at).toBeGreaterThanOrEqual(999);
    expect(seen[0].body).toContain('tea');
    expect(seen[1].body).toBe(seen[0].body);
    expect(seen[1].headers['idempotency-key']).toBe(seen[0].headers['idempotency-key']);
  });

  it("gives each unsafe call its own key, and keeps the caller's", async () => {
    const { read, seen } = await serve([ok()]);
    for (const init of [POST, POST, { ...POST, headers: { 'Idempotency-Key': 'mine' } }, {}])
      await read('/', init);
    const keys = seen.map(({ headers }) => headers['idempotency-key']);
    expect(keys).toEqual([expect.any(String), expect.any(String), 'mine', undefined]);
    expect(keys[0]).not.toBe(keys[1]);
  });

  it.each([429, 502, 503, 504])(
    "repeats a GET, but no POST, after a %d that is not Spillway's",
    async (code) => {
      const { read, client, seen } = await serve([reply(code, { 'retry-after': 0 }), reply(code), ok()]);
      expect((await client.fetch('/', POST)).status).toBe(code);
      expect(await read()).toBe('live ok');
      expect(seen.map(({ method }) => method)).toEqual(['POST', 'GET', 'GET']);
    },
  );

  it('repeats a GET, but no POST, after a lost connection', async () => {
    const { read, seen } = await serve([hangUp, hangUp, ok()]);
    await expect(read('/', POST)).rejects.toThrow('fetch failed');
    expect(await read()).toBe('live ok');
    expect(seen).toHaveLength(3);
  });

  it('does not repeat a POST that ran and redirected to a refusal', async () => {
    const { read, seen } = await serve([reply(303, { location: '/receipt' }), refused()]);
    expect(await read('/', POST)).toBe('refused');
    expect(seen.map(({ method }) => method)).toEqual(['POST', 'GET']);
  });

  it.each([
    ['can never fit', reply(429, { 'spillway-refused': 'cost' }), {}],
    ['would wait past maxWaitMs', refused(3600), {}],
    [
      'has a stream for a body',
      refused(),
      { method: 'POST', body: new Blob(['a']).stream(), duplex: 'half' },
    ],
  ])('gives the refusal at once if the call %s', async (_case, refusal, init) => {
    const { read, seen } = await serve([refusal]);
    expect(await read('/', init)).toBe('refused');
    expect(seen).toHaveLength(1);
  });

  it('stops at `retries`', async () => {
    const { read, seen } = await serve([refused()], { retries: 1 });
    expect(await read()).toBe('refused');
    expect(seen).toHaveLength(2);
  });

  it('spends no more than its retry budget', async () => {
    const { read, seen } = await serve([refused()]);
    await Promise.all(Array.from({ length: 40 }, () => read()));
    expect(seen).toHaveLength(50);
  });
});

describe('pacing', () => {
  const quota = (remaining: number, seconds: number) =>
    ok('ok', { ratelimit: `"ip";r=${remaining};t=${seconds}`, 'ratelimit-policy': `"ip";q=2;w=${seconds}` });

  it("sends what remains, and holds the rest of that route's calls until the reset", async () => {
    const { read, seen } = await serve([quota(1, 1), quota(0, 1)]);
    await read('/products/1');
    await Promise.all([read('/products/2'), read('/products/3'), read('/other')]);
    expect(seen.at(-1)!.url).toBe('/products/3');
    expect(seen[3].at - seen[0].at).toBeGreaterThanOrEqual(999);
  });

  it('leaves a long wait to the server, which may have a rung', async () => {
    const { read } = await serve([quota(0, 3600), ok('a', { 'spillway-degraded': 'cached' })]);
    await read();
    expect(await read()).toBe('cached a');
  });

  it('answers from its copy instead of waiting', async () => {
    const { read, seen } = await serve([quota(0, 5)]);
    expect([await read(), await read(), seen.length]).toEqual(['live ok', 'local ok', 1]);
  });

  it('reads both spellings, and skips what it cannot read', () => {
    const headers = new Headers({
      ratelimit: '"a,;r=9";r=1;t=2, "b";a=3;w=4, "c";r=x, ;;',
      'ratelimit-policy': '"b";q=5;w=6',
    });
    expect(readQuotas(headers)).toEqual([
      { remaining: 1, resetAfterMs: 2000 },
      { remaining: 3, resetAfterMs: 4000, policy: { limit: 5, windowMs: 6000 } },
    ]);
  });

  it("reads a date in Retry-After by the server's clock", () => {
    const date = 'Wed, 21 Oct 2015 07:28:00 GMT';
    expect(retryAfterMs(new Headers({ date, 'retry-after': 'Wed, 21 Oct 2015 07:28:07 GMT' }))).toBe(7000);
    expect(retryAfterMs(new Headers({ 'retry-after': '-1' }))).toBeUndefined();
  });
});

describe('last copies', () => {
  it('answers a throttled GET, with its age', async () => {
    const { read, client } = await serve([ok('a', { age: 7, 'set-cookie': 'a=1' }), refused(60)]);
    await read();
    const answer = await client.fetch('/', { headers: { traceparent: 'new' } });
    expect([answer.rung, answer.status, await answer.text()]).toEqual(['local', 200, 'a']);
    expect(Number(answer.headers.get('age'))).toBeGreaterThanOrEqual(7);
    expect(answer.headers.has('set-cookie')).toBe(false);
    expect(await read('/', { cache: 'no-store' })).toBe('refused');
  });

  it.each(['authorization', 'cookie', 'x-api-key', 'accept-language'])('never crosses %s', async (name) => {
    const { read } = await serve([ok('alice'), refused(60)]);
    const as = (value: string) => read('/me', { headers: { [name]: value } });
    await as('alice');
    expect([await as('bob'), await read('/me'), await as('alice')]).toEqual([
      'refused',
      'refused',
      'local alice',
    ]);
  });

  it('keeps none where cookies are out of sight, unless told who is signed in', async () => {
    let user = 'alice';
    const blind = await serve([ok(), refused(60)]);
    const told = await serve([ok(), refused(60)], { identity: () => user });
    Object.assign(globalThis, { location: { origin: 'http://page.test' } });
    closers.push(() => delete (globalThis as any).location);
    const init = { credentials: 'include' };
    await Promise.all([blind.read('/', init), told.read('/', init)]);
    expect([await blind.read('/', init), await told.read('/', init)]).toEqual(['refused', 'local ok']);
    user = 'bob';
    expect(await told.read('/', init)).toBe('refused');
  });

  it.each<[string, Reply[], ClientOptions]>([
    ['no-store', [ok(), ok('a', { 'cache-control': 'no-store' })], {}],
    ['a lite answer', [ok('a', { 'spillway-degraded': 'lite' })], {}],
    ['a 404', [ok(), reply(404)], {}],
    ['an old answer', [ok('a', { age: 301 })], {}],
    ['a large answer', [ok(), ok('a'.repeat(1001))], { copyBytes: 4000 }],
    ["the caller's own fetch", [ok()], { fetch }],
  ])('has none after %s', async (_case, replies, options) => {
    const { read } = await serve([...replies, refused(60)], options);
    for (const _ of replies) await read();
    expect(await read()).toBe('refused');
  });

  it('drops the copy of a URL that it writes to', async () => {
    const { read } = await serve([ok(), ok(), refused(60)]);
    await read();
    await read('/', { method: 'PUT' });
    expect(await read()).toBe('refused');
  });

  it('drops the oldest to stay within its bytes', async () => {
    const pages = Array.from({ length: 10 }, () => ok('a'.repeat(700)));
    const { read } = await serve([...pages, refused(60)], { copyBytes: 4000 });
    for (const page of pages.keys()) await read(`/?page=${page}`);
    const rungs = [];
    for (const page of pages.keys()) rungs.push((await read(`/?page=${page}`)).split(' ')[0]);
    expect(rungs).toEqual([...Array(6).fill('refused'), ...Array(4).fill('local')]);
  });

  it('lets go of an endless body when its reader does', async () => {
    let closed = false;
    const { client } = await serve([(response) => response.on('close', () => (closed = true)).write('tick')]);
    await (await client.fetch('/')).body!.cancel();
    await until(() => closed);
  });
});

describe('deferred requests', () => {
  it('follows a 202 to the real response, through a shed poll and a lost one', async () => {
    const result = done({ headers: { location: '/orders/1' }, encoding: 'json', body: { id: 1 } });
    const { client, seen, baseUrl } = await serve([
      deferred(),
      refused(),
      status({ state: 'queued' }),
      hangUp,
      result,
    ]);
    const onDeferred = jest.fn();
    const answer = await client.fetch('/orders', {
      ...POST,
      headers: { authorization: 'Bearer a' },
      onDeferred,
    });
    expect([answer.rung, answer.status, answer.headers.get('location')]).toEqual([
      'deferred',
      201,
      '/orders/1',
    ]);
    expect(await answer.json()).toEqual({ id: 1 });
    expect(onDeferred.mock.calls).toEqual([[`${baseUrl}/jobs/secret`]]);
    expect(seen.map(({ method }) => method)).toEqual(['POST', 'GET', 'GET', 'GET', 'GET']);
    expect(seen[1].headers).toMatchObject({ prefer: 'wait=20', authorization: 'Bearer a' });
    expect(seen[1].headers['idempotency-key']).toBeUndefined();
  });

  it.each([
    [{ encoding: 'base64', body: '/wA=' }, [255, 0]],
    [{ encoding: 'text', body: 'é' }, [195, 169]],
    [{ status: 204, encoding: 'text', body: '' }, []],
  ])('restores the body of %j', async (response, bytes) => {
    const { client } = await serve([done(response)]);
    expect([...new Uint8Array(await (await client.follow('/jobs/secret')).arrayBuffer())]).toEqual(bytes);
  });

  it.each([
    ['expired', status({ state: 'expired', reason: 'waited too long' })],
    ['interrupted', status({ state: 'interrupted' })],
    ['unknown', reply(404)],
    ['pending', status({ state: 'queued' })],
  ])('rejects when it is %s, without repeating it or printing its URL', async (state, last) => {
    const { read, seen, baseUrl } = await serve([deferred(), last], { maxDeferredMs: 50 });
    const error = await read('/', POST).catch((thrown) => thrown);
    expect([error.name, error.state, error.statusUrl]).toEqual([
      'DeferredError',
      state,
      `${baseUrl}/jobs/secret`,
    ]);
    expect(inspect(error)).not.toContain('secret');
    expect(seen.filter(({ method }) => method === 'POST')).toHaveLength(1);
  });

  it("leaves alone the app's own 202, another origin, and a call with follow: false", async () => {
    const other = await serve([ok()]);
    const { client, seen } = await serve([
      reply(202, { location: '/own' }),
      deferred(other.baseUrl),
      deferred(),
    ]);
    for (const follow of [true, true, false])
      expect((await client.fetch('/', { ...POST, follow })).status).toBe(202);
    expect([seen.length, other.seen.length]).toEqual([3, 0]);
  });

  it('cancels, or says that it was too late', async () => {
    const { client, seen } = await serve([ok(), reply(409), reply(503)]);
    expect([await client.cancel('/jobs/a'), await client.cancel('/jobs/a')]).toEqual([true, false]);
    await expect(client.cancel('/jobs/a')).rejects.toMatchObject({ state: 'pending' });
    expect(seen[0].method).toBe('DELETE');
  });
});

it.each<[string, Reply[]]>([
  ['a request', [() => {}]],
  ['the wait before a repeat', [refused(25)]],
  ['a poll', [deferred(), () => {}]],
])('obeys an AbortSignal during %s', async (_case, replies) => {
  const { read, seen } = await serve(replies);
  const controller = new AbortController();
  const call = read('/', { signal: controller.signal }).catch((error) => error);
  await until(() => seen.length === replies.length);
  controller.abort('enough');
  expect(await call).toBe('enough');
  expect(seen).toHaveLength(replies.length);
});
