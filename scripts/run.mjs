import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { basename } from 'node:path';
import { root } from './root.mjs';

/** Runs a program to its end. What it prints is shown only if it fails, in the error. */
export async function run(command, args, { cwd = root, env } = {}) {
  const child = spawn(command, args, {
    cwd,
    env: { ...process.env, ...env },
    stdio: ['ignore', 'pipe', 'pipe'],
  });
  let output = '';
  for (const stream of [child.stdout, child.stderr])
    stream.setEncoding('utf8').on('data', (text) => (output += text));
  const [code] = await once(child, 'close');
  if (code !== 0) throw new Error(`${basename(command)} ${args.join(' ')} failed:\n${output.trim()}`);
  return output;
}

/** The body of a command-line script: a failure is one message and exit code 1, without a stack. */
export function main(script) {
  script().catch((error) => {
    console.error(error.message);
    process.exit(1);
  });
}
