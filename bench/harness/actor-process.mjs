// The child's end of actor.mjs.
import { pathToFileURL } from 'node:url';

const builtIn = {
  start() {},
  cpuUs() {
    const { user, system } = process.cpuUsage();
    return user + system;
  },
  /** After its first full collection at rest, Node's `nextTick` is slower for good. Every side starts past that. */
  age: () => globalThis.gc(),
  liveBytes() {
    globalThis.gc();
    globalThis.gc();
    const { heapUsed, external } = process.memoryUsage();
    return heapUsed + external;
  },
};

const loading = import(pathToFileURL(process.argv[2]).href);

process.on('disconnect', () => process.exit());
process.on('message', (message) => void answer(message));

async function answer({ id, name, args }) {
  try {
    process.send({ id, value: await ((await loading)[name] ?? builtIn[name])(...args) });
  } catch (error) {
    process.send({ id, error: String(error?.stack ?? JSON.stringify(error)) });
  }
}
