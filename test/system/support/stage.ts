import { chmodSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { basename, join } from 'node:path';
import { freePort, startProcess } from '../../../scripts/process.mjs';
import { findProgram } from '../../../scripts/programs.mjs';
import { fromRoot } from '../../../scripts/root.mjs';

export const shipped = (file: string) => readFileSync(fromRoot('deploy', file), 'utf8');

/** The addresses that the shipped files name, mapped to those of two running apps. */
export const shopAddresses = (apps: { url: string }[]) =>
  Object.fromEntries(apps.map(({ url }, index) => [`shop-${index + 1}:3000`, new URL(url).host]));

/** A temporary folder, and the programs that run in it. `clear` stops them and removes it. */
export class Stage {
  readonly dir = mkdtempSync(join(tmpdir(), 'spillway-system-'));
  private readonly running: { stop(graceMs: number): Promise<unknown> }[] = [];

  constructor() {
    // Started by root, nginx's workers run as nobody.
    chmodSync(this.dir, 0o755);
  }

  async keep<Running extends { stop(graceMs: number): Promise<unknown> }>(starting: Promise<Running>) {
    const started = await starting;
    this.running.push(started);
    return started;
  }

  write(name: string, text: string): string {
    writeFileSync(join(this.dir, name), text);
    return join(this.dir, name);
  }

  /** Copies a file of deploy/, with other addresses and paths. Each must be in the file. */
  copy(file: string, substitutes: Record<string, string>): string {
    let text = shipped(file);
    for (const [from, to] of Object.entries(substitutes)) {
      if (!text.includes(from)) throw new Error(`deploy/${file} has no "${from}"`);
      text = text.replaceAll(from, to);
    }
    return this.write(basename(file), text);
  }

  start(program: string, args: string[], ready: (output: string) => unknown) {
    return this.keep(startProcess(findProgram(program), args, { ready }));
  }

  async clear(): Promise<void> {
    await Promise.all(this.running.splice(0).map((each) => each.stop(3000)));
    rmSync(this.dir, { recursive: true, force: true });
  }
}

export const freeAddress = async () => `127.0.0.1:${await freePort()}`;

/** HAProxy with the shipped configuration, in front of two apps. */
export async function startHaproxy(stage: Stage, apps: { url: string }[]) {
  const address = await freeAddress();
  const config = stage.copy('haproxy/haproxy.cfg', { ':8080': address, ...shopAddresses(apps) });
  const url = `http://${address}`;
  const haproxy = await stage.start('haproxy', ['-db', '-f', config], () => fetch(`${url}/health/live`));
  return { ...haproxy, url };
}
