import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createServer } from 'node:net';
import { basename } from 'node:path';
import { until } from './until.mjs';

const KEPT_OUTPUT_CHARS = 64_000;

/** A loopback port that the OS says is free. Given a `port`, rejects if that one is taken. */
export async function freePort(port = 0, host = '127.0.0.1') {
  const server = createServer().listen(port, host);
  await once(server, 'listening');
  const address = server.address();
  await once(server.close(), 'close');
  return address.port;
}

/** Kills the child's group when a pipe from this process closes, which happens however this process ends. */
function tether(child) {
  const watcher = spawn('sh', ['-c', `read _; kill -KILL -${child.pid}`], {
    detached: true,
    stdio: ['pipe', 'ignore', 'ignore'],
  });
  child.once('exit', () => watcher.stdin.destroy());
}

/**
 * Starts a program that cannot outlive this process, and waits until `ready(output)` is truthy.
 * It has its own process group, so Ctrl-C reaches only the caller, who chooses the order of stopping.
 */
export async function startProcess(command, args, { ready, env, cwd, echo = false, timeoutMs = 30_000 }) {
  const child = spawn(command, args, {
    cwd,
    env: { ...process.env, ...env },
    detached: true,
    stdio: ['ignore', 'pipe', 'pipe'],
  });
  await once(child, 'spawn');
  tether(child);

  let output = '';
  let running = true;
  for (const stream of ['stdout', 'stderr']) {
    child[stream].setEncoding('utf8').on('data', (text) => {
      output = (output + text).slice(-KEPT_OUTPUT_CHARS);
      if (echo) process[stream].write(text);
    });
  }
  const exited = once(child, 'close').then(([code, signal]) => {
    running = false;
    return { code, signal };
  });
  const kill = () => (child.kill('SIGKILL'), exited);

  try {
    await until(() => !running || ready(output), { timeoutMs });
    if (!running) throw new Error('it exited');
  } catch (error) {
    await kill();
    throw new Error(`${basename(command)} did not start: ${error.message}${echo ? '' : `\n${output}`}`, {
      cause: error,
    });
  }

  return {
    pid: child.pid,
    /** Resolves with `{ code, signal }`. */
    exited,
    /** The end of what it has printed. */
    output: () => output,
    signal: (name) => void child.kill(name),
    kill,
    /** SIGTERM, then SIGKILL if it is still there after `graceMs`. */
    async stop(graceMs = 30_000) {
      child.kill('SIGCONT');
      child.kill('SIGTERM');
      const timer = setTimeout(() => child.kill('SIGKILL'), graceMs);
      return exited.finally(() => clearTimeout(timer));
    },
  };
}
