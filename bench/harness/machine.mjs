import { readFileSync } from 'node:fs';
import { availableParallelism, cpus, loadavg, release, totalmem, type } from 'node:os';
import { findRedis } from '../../scripts/programs.mjs';
import { fromRoot } from '../../scripts/root.mjs';
import { run } from '../../scripts/run.mjs';

const PACKAGES = [
  '@nestjs/core',
  'express',
  'fastify',
  'ioredis',
  'bullmq',
  'rate-limiter-flexible',
  '@nestjs/throttler',
  '@nest-lab/throttler-storage-redis',
  '@fastify/under-pressure',
  '@nestjs/cache-manager',
  '@keyv/redis',
];

const versionOf = (name) =>
  JSON.parse(readFileSync(fromRoot('node_modules', name, 'package.json'), 'utf8')).version;

export async function describeMachine() {
  const binary = findRedis();
  if (!binary) throw new Error('No redis-server or valkey-server was found. `npm test` installs one.');
  const [, server, version] = /^(\w+).*?v=(\S+)/.exec(await run(binary, ['--version']));
  const memory = `${Math.round(totalmem() / 2 ** 30)} GiB`;
  return [
    `- ${availableParallelism()} cores of ${cpus()[0].model}, ${memory}, ${type()} ${release()}; load average ${loadavg()[0]} at the start`,
    `- Node ${process.versions.node}, ${server} ${version}`,
    `- ${PACKAGES.map((name) => `${name} ${versionOf(name)}`).join(', ')}`,
  ].join('\n');
}
