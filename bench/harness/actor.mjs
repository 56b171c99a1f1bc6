import { fork } from 'node:child_process';
import { once } from 'node:events';
import { resolve } from 'node:path';
import { fromRoot } from '../../scripts/root.mjs';
import { own, rowTitle } from './row.mjs';

const CALL_TIMEOUT_MS = 300_000;
const EXIT_GRACE_MS = 10_000;

let profiles = 0;

function profileFlags() {
  const folder = process.env.BENCH_PROFILE;
  if (!folder) return [];
  const name = `${rowTitle().toLowerCase().replaceAll(/\W+/g, '-')}-${++profiles}.cpuprofile`;
  return ['--cpu-prof', `--cpu-prof-dir=${resolve(folder)}`, `--cpu-prof-name=${name}`];
}

/**
 * Runs a module of bench/ in a process of its own until the row ends, and calls its `start(spec)`.
 * Gives what that returned, with `call(name, ...args)` for the module's other exports.
 */
export async function startActor(file, spec, { profiled = false, nodeFlags = [] } = {}) {
  const child = fork(fromRoot('bench/harness/actor-process.mjs'), [fromRoot('bench', file)], {
    execArgv: ['--expose-gc', ...nodeFlags, ...(profiled ? profileFlags() : [])],
    env: { ...process.env, NODE_ENV: 'production' },
    serialization: 'advanced',
    stdio: ['ignore', 2, 2, 'ipc'],
  });
  const waiting = new Map();
  let calls = 0;
  child.on('message', ({ id, ...answer }) => waiting.get(id)?.(answer));
  const exited = once(child, 'exit').then(([code, signal]) => {
    for (const settle of waiting.values()) settle({ error: `exited with ${signal ?? code}` });
  });

  const call = (name, ...args) =>
    new Promise((fulfil, reject) => {
      const id = ++calls;
      const timer = setTimeout(() => settle({ error: 'gave no answer' }), CALL_TIMEOUT_MS);
      function settle({ value, error }) {
        clearTimeout(timer);
        waiting.delete(id);
        if (error) reject(new Error(`${file} ${name}: ${error}`));
        else fulfil(value);
      }
      waiting.set(id, settle);
      child.send({ id, name, args }, (error) => error && settle({ error: error.message }));
    });

  async function stop(graceMs = EXIT_GRACE_MS) {
    const timer = setTimeout(() => child.kill('SIGKILL'), graceMs);
    if (child.connected) child.disconnect();
    await exited;
    clearTimeout(timer);
  }

  own({ stop });
  const started = await call('start', spec);
  await call('age');
  return { ...started, call, stop };
}
