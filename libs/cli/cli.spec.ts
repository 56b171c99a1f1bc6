import Ajv from 'ajv';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { parse } from 'yaml';
import { runCli } from './cli.js';

const root = join(__dirname, '../..');
const SAMPLE = readFileSync(join(root, 'test/operations/fixtures/policy.yaml'), 'utf8');
const folder = mkdtempSync(join(tmpdir(), 'spillway-cli-'));
const file = join(folder, 'spillway.yaml');
afterAll(() => rmSync(folder, { recursive: true }));

async function spillway(...args: string[]) {
  const [out, err]: string[][] = [[], []];
  const code = await runCli(args, undefined, {
    log: (line) => out.push(line),
    error: (line) => err.push(line),
  });
  return { code, out: out.join('\n'), err: err.join('\n') };
}

function check(text: string | Buffer) {
  writeFileSync(file, text);
  return spillway('check', file, '--print');
}

async function read(text: string) {
  const { out, err } = await check(text);
  expect(err).toBe('');
  return JSON.parse(out);
}

describe('spillway check', () => {
  test('takes callers as they are written', async () => {
    expect((await read(SAMPLE)).deny).toEqual({
      ip: ['203.0.113.0/24'],
      user: ['007', '12345678901234567890'],
    });
  });

  test.each([
    ['CRLF', SAMPLE.replaceAll('\n', '\r\n')],
    ['CR', SAMPLE.replaceAll('\n', '\r')],
    ['no-break spaces', SAMPLE.replaceAll(' ', '\u00a0')],
    ['a byte-order mark', `\uFEFF${SAMPLE}`],
    ['document markers', `---\n${SAMPLE}...\n`],
    ['a capital in a priority', SAMPLE.replace('high', 'High')],
    ['one value in place of a list', SAMPLE.replace('[recommendations]', 'recommendations')],
    ['a heading whose lines are commented out', `${SAMPLE}allow:\n  # ip: [10.0.0.0/8]\n`],
    ['a merged anchor', SAMPLE.replace('limits: { ip: 100/min }', '<<: &tight { limits: { ip: 100/min } }')],
  ])('reads a file with %s as the clean one', async (_name, text) => {
    expect(await read(text)).toEqual(await read(SAMPLE));
  });

  test('reads JSON, and a file of comments alone', async () => {
    const policy = await read(SAMPLE);
    expect(await read(JSON.stringify(policy, null, '\t'))).toEqual(policy);
    expect(await read('# nothing yet\n')).toEqual({});
  });

  test.each([
    ['priority: high', 'priorty: high', 'line 5: routes.POST /login.priorty: is not a known option'],
    [
      'priority: high',
      'priority: urgent',
      'line 5: routes.POST /login.priority: must be one of critical, high',
    ],
    ['1000/min', '1000', 'line 1: limits.ip: "1000" is not a rate'],
    [
      '- 20/s',
      '- 20/fortnight',
      'line 9: routes.GET /products/:id.limits.ip.0: "20/fortnight" has a bad period',
    ],
    ['token-bucket', 'fixed-window', 'line 12: routes.GET /products/:id.limits.ip.1.burst: does not apply'],
    ['cpu: 0.9', 'cpu: 90', 'line 17: features.recommendations.degradeAbove.cpu: must be a share'],
    ['ip: 100/min', 'ip:', 'line 19: presets.under-attack.limits.ip: must be a rule'],
    ['0/24', '0/42', 'line 14: deny.ip.0:'],
    ['POST /login', '/login', 'line 3: routes./login:'],

    ['deny:', 'limits:', 'line 13: Map keys must be unique'],
    ['    priority', '\tpriority', 'line 5: Tabs are not allowed'],
    ['{ ip: 1000/min }', '*usual', 'line 1: *usual has no anchor'],
    ['deny:', '---\ndeny:', 'line 13: A policy is one document'],
  ])('names the line and the cause when %j becomes %j', async (good, bad, message) => {
    expect(await check(SAMPLE.replace(good, bad))).toMatchObject({
      code: 1,
      err: expect.stringContaining(`${file}, ${message}`),
    });
  });

  test('says why it cannot read a file', async () => {
    expect((await check(Buffer.from(`\uFEFF${SAMPLE}`, 'utf16le'))).err).toMatch('is not UTF-8 text');
    expect((await check('\n')).err).toMatch('is empty');
    expect((await check('#'.repeat(5e6))).err).toMatch('is larger than 4 MiB');
    expect((await spillway('check', join(folder, 'none.yaml'))).err).toMatch('there is no file at');
    expect((await spillway('check', folder)).err).toMatch('is not a file');
  });

  test.each([[[]], [['check']], [['chek', 'x']], [['check', 'x', '--fast']]])(
    'shows its usage for %j',
    async (args) => {
      expect(await spillway(...args)).toMatchObject({ code: 2, err: expect.stringContaining('Usage:') });
    },
  );
});

describe('policy.schema.json', () => {
  const published = JSON.parse(readFileSync(join(root, 'policy.schema.json'), 'utf8'));

  test('is what `spillway schema` prints', async () => {
    expect(published).toEqual(JSON.parse((await spillway('schema')).out));
  });

  test('passes the sample and fails its mistakes', () => {
    const valid = new Ajv().compile(published);
    const sample = SAMPLE.replace(', 12345678901234567890', '');
    expect(valid(parse(sample))).toBe(true);
    for (const [good, bad] of [
      ['priority', 'priorty'],
      ['high', 'urgent'],
      ['1000/min', 'lots'],
      ['burst', 'burts'],
    ]) {
      expect([bad, valid(parse(sample.replace(good, bad)))]).toEqual([bad, false]);
    }
  });
});
