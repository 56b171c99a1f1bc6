import { existsSync, mkdirSync, readFileSync } from 'node:fs';
import { Agent } from 'node:http';
import { join } from 'node:path';
import { parse } from 'yaml';
import { startShopFleet } from '../../scripts/shop-fleet.mjs';
import { send, type Call, type Reply } from '../support/app.js';
import { until } from '../support/until.js';
import { freeAddress, shipped, shopAddresses, Stage, startHaproxy } from './support/stage.js';

const BALANCER = '127.0.0.99';
const stage = new Stage();
let fleet: Awaited<ReturnType<typeof startShopFleet>>;

type Proxy = { url: string; log(): string };

async function startNginx(shops: { url: string }[]): Promise<Proxy> {
  const address = await freeAddress();
  const own = address.replace(/\D/g, '');
  const dir = join(stage.dir, own);
  mkdirSync(dir);
  stage.write(`${own}/balancer.conf`, `set_real_ip_from ${BALANCER};`);
  const config = stage.copy('nginx/nginx.conf', {
    '/tmp/nginx': `${dir}/nginx`,
    '/etc/nginx/trusted-proxies': dir,
    '/dev/stdout': `${dir}/access.log`,
    'listen 8080': `listen ${address}`,
    ...shopAddresses(shops),
  });
  const args = ['-e', 'stderr', '-c', config, '-g', 'daemon off;'];
  const nginx = await stage.start('nginx', args, () => existsSync(`${dir}/nginx.pid`));
  return { url: `http://${address}`, log: () => readFileSync(`${dir}/access.log`, 'utf8') + nginx.output() };
}

/** Every address in 127.0.0.0/8 is loopback, so each test can be a caller of its own. */
function callerAt(localAddress: string, { url }: Proxy) {
  const agent = new Agent({ localAddress, keepAlive: true, maxSockets: 16, timeout: 60_000 });
  return (path: string, call?: Call) => send(url + path, call, agent);
}

/** Sends bursts until one has an answer that `wanted` accepts. */
const floodUntil = (
  ask: (index: number) => Promise<Reply>,
  wanted: (reply: Reply) => boolean,
): Promise<Reply> =>
  until(async () => (await Promise.all(Array.from({ length: 100 }, (_, index) => ask(index)))).find(wanted));

const isRefusal = ({ status }: Reply) => status === 429;

beforeAll(async () => {
  const instances = ['express', 'fastify'].map((ADAPTER) => ({ ADAPTER, TRUST_PROXY: '1' }));
  const policy = { ...parse(shipped('policy.yaml')), deny: { ip: ['127.0.0.66'] } };
  fleet = await stage.keep(startShopFleet({ instances, policy }));
});
afterAll(() => stage.clear());

describe.each([
  ['nginx', 'dave', () => startNginx(fleet.shops)],
  [
    'HAProxy',
    'carol',
    () => startHaproxy(stage, fleet.shops).then(({ url, output }) => ({ url, log: output })),
  ],
])('%s', (_name, username, startProxy) => {
  let proxy: Proxy;
  beforeAll(async () => void (proxy = await startProxy()));

  test('the app sees the address that connected, whatever X-Forwarded-For says', async () => {
    const [denied, allowed] = [callerAt('127.0.0.66', proxy), callerAt('127.0.0.2', proxy)];
    for (const _shop of fleet.shops)
      expect((await denied('/products/1', { from: '192.0.2.1' })).status).toBe(403);
    for (const _shop of fleet.shops)
      expect((await allowed('/products/1', { from: '127.0.0.66' })).status).toBe(200);
  });

  test('a status URL works, and its token stays out of the log', async () => {
    const call = callerAt('127.0.0.3', proxy);
    const order = {
      headers: { authorization: `Bearer ${await fleet.login(username)}` },
      body: { productId: 1 },
    };
    const orders = await Promise.all(Array.from({ length: 40 }, () => call('/orders', order)));
    const location = orders.find(({ status }) => status === 202)!.headers.location!;

    await until(async () => (await call(location, { headers: { prefer: 'wait=5' } })).json.state === 'done');
    await call(`/api${location}`);
    await call(`/products/2?next=${location}`, { headers: { referer: proxy.url + location } });
    await until(() => proxy.log().includes('"GET /products/2" 200'));
    expect(proxy.log()).toContain('"GET /spillway/jobs/-" 200');
    expect(proxy.log()).toContain('"GET /api/spillway/jobs/-" 404');
    expect(proxy.log()).not.toContain(location.split('/').at(-1));
  });
});

describe("nginx's own answers", () => {
  let nginx: Proxy;
  beforeAll(async () => void (nginx = await startNginx(fleet.shops)));

  test("a flood from one address gets a 429 like the app's, and other callers pass", async () => {
    const user = callerAt('127.0.0.4', nginx);
    const headers = { authorization: `Bearer ${await fleet.login('alice')}` };
    const apps = await floodUntil(() => user('/orders', { headers }), isRefusal);
    expect(apps.json['violated-policies']).toEqual(['user']);

    const flood = callerAt('127.0.0.5', nginx);
    const edges = await floodUntil(
      (index) => flood('/a.html', { body: {}, from: `192.0.2.${index}` }),
      isRefusal,
    );
    expect(edges.text).toBe(JSON.stringify({ ...apps.json, retry_after: 1, 'violated-policies': ['edge'] }));
    for (const name of ['content-type', 'cache-control', 'spillway-refused']) {
      expect(edges.headers[name]).toBe(apps.headers[name]);
    }
    const [, rate] = /rate=(\d+)r\/s/.exec(shipped('nginx/nginx.conf'))!;
    expect(edges.headers).toMatchObject({
      'retry-after': '1',
      ratelimit: '"edge";r=0;t=1',
      'ratelimit-policy': `"edge";q=${rate};w=1`,
    });
    expect((await callerAt('127.0.0.6', nginx)('/products/1')).status).toBe(200);
  });

  test.each([
    ['an IPv6 /64', (index: number) => `2001:db8:0:a::${index + 1}`, '2001:db8:0:b::1'],
    ['an IPv4 address in IPv6 form', () => '::ffff:192.0.2.1', '::ffff:192.0.2.2'],
  ])('behind a trusted balancer, %s is one caller', async (_what, addressOf, neighbour) => {
    const call = callerAt(BALANCER, nginx);
    await floodUntil((index) => call('/health/live', { from: addressOf(index) }), isRefusal);
    const others = await Promise.all(
      Array.from({ length: 100 }, () => call('/health/live', { from: neighbour })),
    );
    expect(others.filter(isRefusal)).toEqual([]);
  });

  test('an instance that is down is passed over, for a POST too', async () => {
    const call = callerAt(
      '127.0.0.7',
      await startNginx([{ url: `http://${await freeAddress()}` }, fleet.shops[1]]),
    );
    for (const _shop of fleet.shops) expect((await call('/orders', { body: {} })).status).toBe(401);
  });

  test('the error log names a failed request, but never a status URL', async () => {
    const down = { url: `http://${await freeAddress()}` };
    const alone = await startNginx([down, down]);
    const call = callerAt('127.0.0.8', alone);
    const path = `/spillway/jobs/${'t0ken'.repeat(6)}`;

    expect((await call(path)).status).toBe(502);
    expect((await call(`/api${path}`)).status).toBe(502);
    expect((await call(path, { headers: { cookie: 'a'.repeat(10_000) } })).status).toBe(400);
    await floodUntil(() => call(path), isRefusal);
    await until(async () => (await call('/products/1')).status === 502);
    await until(() => alone.log().includes('request: "GET /products/1'));
    expect(alone.log()).not.toContain('t0ken');
  });
});
