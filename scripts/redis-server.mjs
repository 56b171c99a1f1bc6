import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { freePort, startProcess } from './process.mjs';
import { findRedis } from './programs.mjs';

const DURABLE = ['--appendonly', 'yes', '--appendfsync', 'always'];
const PORT_ATTEMPTS = 3;

/**
 * Starts a Redis on loopback. Its data is in `dir`, or in a temporary folder that `stop()` removes.
 * `config` is the text of a configuration file, which Sentinel needs.
 */
export async function startRedisServer({
  args = [],
  durable = false,
  binary = findRedis(),
  dir,
  config,
} = {}) {
  if (!binary) throw new Error('No redis-server or valkey-server was found. `npm test` installs one.');
  const folder = dir ?? mkdtempSync(join(tmpdir(), 'spillway-redis-'));
  mkdirSync(folder, { recursive: true });
  const configFile = config === undefined ? [] : [join(folder, 'redis.conf')];
  if (config !== undefined) writeFileSync(configFile[0], config);
  const removeFolder = () => dir ?? rmSync(folder, { recursive: true, force: true });

  let port;
  let server;
  async function launch() {
    const address = ['--bind', '127.0.0.1', '--port', String(port), '--dir', folder];
    const persistence = args.includes('--sentinel') ? [] : ['--save', '', ...(durable ? DURABLE : [])];
    server = await startProcess(binary, [...configFile, ...address, ...persistence, ...args.map(String)], {
      ready: (output) => /Ready to accept connections|Sentinel ID is/.test(output),
    });
  }

  for (let attempt = 1; !server; attempt++) {
    port = await freePort();
    await launch().catch((error) => {
      // Another process can take the port between the OS naming it and Redis binding it.
      if (attempt < PORT_ATTEMPTS && error.message.includes('Address already in use')) return;
      removeFolder();
      throw error;
    });
  }

  return {
    url: `redis://127.0.0.1:${port}`,
    port,
    dir: folder,
    get pid() {
      return server.pid;
    },
    /** SIGKILL, as in a crash. */
    kill: () => server.kill(),
    /** Kills it if it is running, and starts it again on the same port and folder. */
    async restart() {
      await server.kill();
      await launch();
    },
    /** SIGSTOP: connections stay open, and nothing is answered. */
    freeze: () => server.signal('SIGSTOP'),
    thaw: () => server.signal('SIGCONT'),
    stop: async () => {
      await (dir ? server.stop() : server.kill());
      removeFolder();
    },
  };
}
