import { spawnSync } from 'node:child_process';
import { copyFileSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fromRoot } from '../scripts/root.mjs';

const IMPORTS: [folder: string, specifier: string, allowed: boolean][] = [
  ['apps/shop', 'nestjs-spillway', true],
  ['apps/shop', 'nestjs-spillway/core', true],
  ['apps/shop', '../../libs/nest/index.js', false],
  ['apps/shop/orders', '../../../libs/core/time/clock.js', false],
  ['libs/nest', '../core/index.js', true],
  ['libs/nest', '@nestjs/common', true],
  ['libs/nest', '../client/index.js', false],
  ['libs/nest/gate', '../../../apps/shop/main.js', false],
  ['libs/core/cache', '../time/clock.js', true],
  ['libs/core/cache', 'ioredis', true],
  ['libs/core', '../nest/index.js', false],
  ['libs/core/cache', '../../nest/gate/gate.js', false],
  ['libs/core/cache', 'nestjs-spillway', false],
  ['libs/core/cache', '@nestjs/common', false],
  ['libs/core/cache', 'express', false],
  ['libs/core/cache', 'fastify', false],
  ['libs/client', './pacer.js', true],
  ['libs/client', '../core/index.js', false],
  ['libs/client', 'node:crypto', false],
  ['libs/client', 'zod', false],
];

it('lets imports point one way only', () => {
  const tree = mkdtempSync(join(tmpdir(), 'spillway-lint-'));
  copyFileSync(fromRoot('.oxlintrc.json'), join(tree, '.oxlintrc.json'));
  const fileOf = (index: number) => `${IMPORTS[index][0]}/case-${index}.ts`;
  for (const [index, [folder, specifier]] of IMPORTS.entries()) {
    mkdirSync(join(tree, folder), { recursive: true });
    writeFileSync(join(tree, fileOf(index)), `import { thing } from '${specifier}';\nthing();\n`);
  }
  const lint = spawnSync(fromRoot('node_modules/.bin/oxlint'), ['--format', 'json'], {
    cwd: tree,
    encoding: 'utf8',
  });
  rmSync(tree, { recursive: true });

  const refused = JSON.parse(lint.stdout)
    .diagnostics.filter(({ code }) => code.includes('no-restricted-imports'))
    .map(({ filename }) => filename);
  const verdicts = IMPORTS.map(([folder, specifier], index) => [
    folder,
    specifier,
    !refused.includes(fileOf(index)),
  ]);
  expect(verdicts).toEqual(IMPORTS);
});
