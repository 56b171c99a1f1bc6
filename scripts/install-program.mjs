// Puts programs into .tools/ without root. Debian's packages are unpacked, not installed, so no service starts.
import { existsSync, mkdirSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { findProgram, findRedis, TOOLS } from './programs.mjs';
import { run } from './run.mjs';

/**
 * Every program that a test or script needs, by the name that `findProgram` takes: its conda-forge package,
 * or its Debian packages and the executables in them, or both.
 */
export const PROGRAMS = {
  'redis-server': {
    conda: 'redis-server',
    debian: ['redis-server', 'redis-tools'],
    bins: ['usr/bin/redis-server', 'usr/bin/redis-cli'],
  },
  'valkey-server': { conda: 'valkey-server' },
  'docker-compose': { conda: 'docker-compose' },
  haproxy: { debian: ['haproxy'], bins: ['usr/sbin/haproxy'] },
  nginx: { debian: ['nginx'], bins: ['usr/sbin/nginx'] },
  prometheus: { debian: ['prometheus'], bins: ['usr/bin/prometheus', 'usr/bin/promtool'] },
  'prometheus-alertmanager': {
    debian: ['prometheus-alertmanager'],
    bins: ['usr/bin/prometheus-alertmanager', 'usr/bin/amtool'],
  },
  chromium: {
    debian: ['chromium', 'chromium-common', 'fonts-dejavu-core'],
    bins: ['usr/lib/chromium/chromium'],
  },
};

const APT = join(TOOLS, '.apt');
let aptUpdated;

const apt = (...args) =>
  run('apt-get', [
    ...[`Dir::State::Lists=${APT}/lists`, `Dir::Cache=${APT}`, 'Debug::NoLocking=1'].flatMap((option) => [
      '-o',
      option,
    ]),
    ...args,
  ]);

/** Runs an unpacked executable with the libraries and fonts that were unpacked beside it. */
const launcher = (bin) => `#!/bin/sh
prefix=$(cd "$(dirname "$0")/.." && pwd)
for libs in "$prefix"/lib/*-linux-* "$prefix"/usr/lib/*-linux-* "$prefix"/usr/lib/*-linux-*/pulseaudio; do
  export LD_LIBRARY_PATH="$libs\${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
done
[ -f "$prefix/etc/fonts/fonts.conf" ] && export FONTCONFIG_PATH="$prefix/etc/fonts" XDG_DATA_HOME="$prefix/usr/share"
exec "$prefix/${bin}" "$@"
`;

async function fromDebian({ debian, bins }, prefix) {
  const archives = join(APT, 'archives');
  rmSync(archives, { recursive: true, force: true });
  for (const folder of ['lists', 'archives']) mkdirSync(join(APT, folder, 'partial'), { recursive: true });
  await (aptUpdated ??= apt('update'));
  await apt('install', '--yes', '--reinstall', '--download-only', '--no-install-recommends', ...debian);
  mkdirSync(join(prefix, 'bin'), { recursive: true });
  for (const file of readdirSync(archives).filter((name) => name.endsWith('.deb'))) {
    await run('dpkg', ['-x', join(archives, file), prefix]);
  }
  for (const bin of bins) writeFileSync(join(prefix, 'bin', basename(bin)), launcher(bin), { mode: 0o755 });
}

async function fromCondaForge({ conda }, prefix) {
  await run('micromamba', [
    'create',
    '--yes',
    '--prefix',
    prefix,
    '--override-channels',
    '-c',
    'conda-forge',
    conda,
  ]);
}

const SOURCES = [
  { field: 'conda', tool: 'micromamba', install: fromCondaForge },
  { field: 'debian', tool: 'apt-get', install: fromDebian },
];

/** The path of a program in `PROGRAMS`, installed first if it is missing. */
export async function ensureProgram(name) {
  if (findProgram(name)) return findProgram(name);
  const prefix = join(TOOLS, name);
  const problems = [];
  for (const { tool, install } of SOURCES.filter(({ field }) => field in PROGRAMS[name])) {
    try {
      if (!findProgram(tool)) throw new Error(`${tool} is not on PATH.`);
      console.log(`Installing ${name} into .tools/ with ${tool}…`);
      await install(PROGRAMS[name], prefix);
      if (existsSync(join(prefix, 'bin', name))) return findProgram(name);
      throw new Error(`The package has no bin/${name}.`);
    } catch (error) {
      rmSync(prefix, { recursive: true, force: true });
      problems.push(error.message);
    }
  }
  throw new Error(`${name} is not on PATH, and could not be installed.\n${problems.join('\n')}`);
}

/** The path of Redis or Valkey. Where none can be had, says how to get one and gives `undefined`. */
export async function ensureRedis() {
  try {
    return findRedis() ?? (await ensureProgram('redis-server'));
  } catch (error) {
    console.warn(
      `${error.message}\nInstall it with \`brew install redis\`, \`sudo apt install redis-server\` or the like.\n`,
    );
    return undefined;
  }
}
