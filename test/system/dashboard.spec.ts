import { writeFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { chromium, type Browser, type Page } from 'playwright-core';
import { findProgram } from '../../scripts/programs.mjs';
import {
  closeAll,
  policyFile,
  PRESETS,
  startInstance,
  TOKEN,
  within2s,
  type Instance,
} from '../operations/instance.js';
import { startRedis, type TestRedis } from '../support/redis.js';
import { until } from '../support/until.js';

const FLOODER = '203.0.113.9';
const PAGES = ['Overview', 'Routes', 'Callers', 'Controls', 'Forecast', 'Activity'];
let browser: Browser;
let redis: TestRedis;
let page: Page;
let a: Instance;
let b: Instance;
let options: { redis: string; namespace: string; policyFile: string; queue: boolean };
let faults: string[];
let runs = 0;

beforeAll(async () => {
  const executablePath = findProgram('chromium', 'chromium-browser');
  if (!executablePath) throw new Error('These tests need chromium on PATH.');
  [browser, redis] = await Promise.all([chromium.launch({ executablePath }), startRedis()]);
});
afterAll(() => Promise.all([browser?.close(), redis?.stop()]));

beforeEach(async () => {
  options = { redis: redis.url, namespace: `shop${++runs}`, policyFile: policyFile(PRESETS), queue: true };
  [a, b] = await Promise.all([startInstance('express', options), startInstance('fastify', options)]);
  page = await browser.newPage();
  page.setDefaultTimeout(15_000);
  faults = [];
  page.on('pageerror', (error) => faults.push(error.message));
  page.on(
    'console',
    (line) =>
      line.type() === 'error' &&
      !line.text().startsWith('Failed to load resource') &&
      faults.push(line.text()),
  );
  page.on(
    'request',
    (request) => !request.url().startsWith(`${a.url}/spillway`) && faults.push(request.url()),
  );
});
afterEach(async () => {
  await page.close();
  await closeAll();
  expect(faults).toEqual([]);
});

const open = () => page.goto(`${a.url}/spillway#token=${TOKEN}`);
const goTo = (name: string) => page.getByRole('navigation').getByRole('link', { name }).click();
const button = (name: string) => page.getByRole('button', { name, exact: true });
const card = (name: string) => page.getByRole('region', { name, exact: true });
const sees = (text: string | RegExp, scope: Pick<Page, 'getByText'> = page) =>
  scope.getByText(text).first().waitFor();
const onBoth = (holds: (instance: Instance) => Promise<boolean>) =>
  within2s(async () => (await holds(a)) && (await holds(b)));
const flooderGets = (status: number) =>
  onBoth(async (one) => (await one.send('GET /ping', { from: FLOODER })).status === status);

async function confirm(name: string) {
  await page.getByRole('dialog').getByRole('button', { name }).click();
  await page.getByRole('dialog').waitFor({ state: 'detached' });
}

async function flood() {
  for (let round = 0; round < 12; round++) {
    await Promise.all([a, b].map((one) => one.statuses(3, 'POST /login', { from: FLOODER })));
    // Paced, since requests sent together are not retries.
    await sleep(50);
  }
}

test('an operator finds a flooding caller, bans it, tightens a route and undoes both', async () => {
  await page.goto(`${a.url}/spillway`);
  await page.getByLabel('Admin token').fill('not-the-token');
  await button('Sign in').click();
  await sees(/token/, page.getByRole('alert'));
  await page.getByLabel('Admin token').fill(TOKEN);
  await page.getByLabel('Your name').fill('night shift ☾');
  await button('Sign in').click();
  await sees('of 2 instances');

  await Promise.all([flood(), b.statuses(6, 'POST /login', { from: '192.0.2.50' })]);
  const worst = card('Most affected callers').getByRole('row').nth(1);
  for (const text of [FLOODER, 'retries early', /^67$/]) await sees(text, worst);
  await button(`Ban ${FLOODER}`).click();
  await confirm('Ban');
  await flooderGets(403);
  await sees('banned', worst);

  await goTo('Routes');
  await button('Override POST /login').click();
  await page.getByLabel('Dimension').selectOption('ip');
  expect(await page.getByLabel('Rate').inputValue()).toBe(await a.rates('POST /login', 'ip'));
  await page.getByLabel('Rate').fill('1/fortnight');
  await page.getByRole('dialog').getByRole('button', { name: 'Apply' }).click();
  await sees('has a bad period', page.getByRole('dialog'));
  await page.getByLabel('Rate').fill('1/min');
  await confirm('Apply');
  await onBoth(async (one) => (await one.rates('POST /login', 'ip')) === '1/min');
  expect(await b.statuses(2, 'POST /login')).toEqual([200, 429]);

  for (const summary of [`Ban ip ${FLOODER}`, 'Limit ip to 1/min on POST /login']) {
    await button(`Undo: ${summary}`).click();
    await confirm('Undo');
  }
  await flooderGets(200);
  await onBoth(async (one) => (await one.send('POST /login')).status === 200);
  await goTo('Activity');
  await sees('night shift ☾ from 127.0.0.1', card('Audit trail'));
  expect(await card('Audit trail').getByRole('listitem').count()).toBe(4);
});

test('presets, features, the queue and a lookup work by keyboard alone', async () => {
  const focused = () =>
    page.evaluate('document.activeElement.ariaLabel ?? document.activeElement.textContent');
  async function press(name: string) {
    await until(async () => (await focused()) === name || page.keyboard.press('Tab'));
    await page.keyboard.press('Enter');
  }
  const closed = () => page.getByRole('dialog').waitFor({ state: 'detached' });
  await a.statuses(6, 'POST /login');
  await open();
  await press('Controls');
  await press('Apply under-attack');
  await page.keyboard.press('Escape');
  await closed();
  expect(await focused()).toBe('Apply under-attack');
  await press('Apply under-attack');
  await press('Apply');
  await closed();
  await sees('Degraded by a preset');
  expect(await focused()).toBe('Lift under-attack');
  await press('Restore');
  await press('Apply');
  await sees('Set by an operator');
  await press('Pause');
  await press('Cancel');
  await closed();
  await press('Pause');
  await page.keyboard.press('Tab');
  await press('Pause');
  await sees('Paused: deferred requests');
  expect(await b.state()).toMatchObject({
    queue: { paused: true },
    presets: [{ active: true }],
    features: [{ override: { degraded: false } }],
  });

  await press('Callers');
  await page.getByLabel('Address, range or key').pressSequentially('192.0.2.1\n');
  await sees('0 of 5');
  await press('Reset');
  await page.keyboard.press('Tab');
  await press('Reset');
  await sees('5 of 5');
});

test('a dialog that is opened just as the last one closes stays open', async () => {
  await open();
  await goTo('Controls');
  await button('Pause').click();
  // A browser reports a dialog's closing in a later task, which a quick key press can overtake.
  await page.evaluate(`new Promise((resolve) => {
    const named = (name) => [...document.querySelectorAll('button')].find((one) => one.textContent === name);
    document.querySelector('dialog').addEventListener('close', () => setTimeout(resolve));
    named('Cancel').click();
    named('Pause').click();
  })`);
  await confirm('Pause');
  await sees('Paused: deferred requests');
});

test("callers' text stays text, and no page is wider than a phone", async () => {
  const user = '<img src=x onerror=f()>';
  await a.statuses(3, 'GET /me', { headers: { 'x-user': user } });
  await a.admin('POST /bans', {
    dimension: 'user',
    caller: user,
    reason: `<script>alert(1)</script>${'x'.repeat(150)}`,
  });
  await page.setViewportSize({ width: 360, height: 740 });
  await open();
  await sees('<img src=x', card('Most affected callers'));
  await sees('<script>alert(1)</script>');
  for (const name of PAGES) {
    await goTo(name);
    await page.getByRole('heading', { name, level: 1 }).waitFor();
    await page.locator('.card').first().waitFor();
    expect([
      name,
      await page.evaluate('[document.documentElement.scrollWidth, document.images.length]'),
    ]).toEqual([name, [360, 0]]);
  }
});

test('says so when the policy file is bad, and when its data is old', async () => {
  await open();
  await sees(/^Live$/);
  expect(page.url()).not.toContain(TOKEN);
  writeFileSync(options.policyFile, 'limts: {}\n');
  await sees('line 1: limts: is not a known option', page.getByRole('alert'));
  await a.close();
  await sees('This data is old.', page.getByRole('alert'));
  expect(await page.getByText(/^Live$/).count()).toBe(0);
});

test('forecasts from stored history when a limit will be reached', async () => {
  const now = Math.floor(Date.now() / 900_000);
  const stored = redis.client.pipeline();
  for (let ago = 14 * 96; ago > 0; ago--) {
    const slot = now - ago;
    // A peak of 15 a second today that grows by 0.5 a day, so it passes 1000/min on the fourth day.
    const count = Math.round(
      900 * (15 - (0.5 * ago) / 96) * (0.7 + 0.3 * Math.cos((2 * Math.PI * ago) / 96)),
    );
    for (const route of ['*', 'POST /login'])
      stored.hset(
        `spillway:${options.namespace}:history:v1:${Math.floor(slot / 96)}:${route}`,
        slot % 96,
        count,
      );
  }
  await stored.exec();
  await open();
  await goTo('Forecast');
  await sees(/^in 4 days$/, card('POST /login'));
  await sees('Naive forecast’s error', card('POST /login'));
  await sees('not reached', card('POST /orders'));
});
