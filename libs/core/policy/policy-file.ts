import { stat } from 'node:fs/promises';
import { messageOf } from '../config/config-error.js';
import type { SpillwayEvents } from '../events/spillway-events.js';
import type { LivePolicy } from './live-policy.js';
import { parsePolicy } from './policy-document.js';
import { readPolicyText } from './policy-text.js';

const POLL_MS = 400;

/**
 * Keeps the live policy in step with a file. It polls the path, which follows a rename or a symlink swap and works
 * on mounts that send no change events. A change is read once it has held still for one poll.
 */
export class PolicyFile {
  /** What is wrong with the file as it is now. The last good policy holds meanwhile. */
  error: string | undefined;
  private text: string | undefined;
  private seen = '';
  private loaded = '';
  private timer: NodeJS.Timeout | undefined;
  private stopped = false;

  constructor(
    readonly path: string,
    private readonly policy: LivePolicy,
    private readonly events: SpillwayEvents,
    private readonly pollMs = POLL_MS,
  ) {}

  /** Throws a `ConfigError` if the file is bad. */
  async start(): Promise<void> {
    this.seen = this.loaded = await this.signature();
    this.load(await readPolicyText(this.path));
    this.schedule();
  }

  stop(): void {
    this.stopped = true;
    clearTimeout(this.timer);
  }

  private schedule(): void {
    if (!this.stopped) this.timer = setTimeout(() => void this.poll(), this.pollMs).unref();
  }

  private signature(): Promise<string> {
    return stat(this.path).then(
      ({ ino, size, mtimeMs, ctimeMs }) => `${ino} ${size} ${mtimeMs} ${ctimeMs}`,
      messageOf,
    );
  }

  private async poll(): Promise<void> {
    const signature = await this.signature();
    if (signature === this.seen && signature !== this.loaded) {
      this.loaded = signature;
      await this.reload();
    }
    this.seen = signature;
    this.schedule();
  }

  private async reload(): Promise<void> {
    try {
      const text = await readPolicyText(this.path);
      if (this.stopped || (text === this.text && this.error === undefined)) return;
      this.load(text);
      this.error = undefined;
      this.events.emit('policy', { source: 'file', summary: `Loaded the policy in ${this.path}` });
    } catch (error) {
      this.error = messageOf(error);
      this.events.emit('notice', { severity: 'error', message: `Kept the last good policy. ${this.error}` });
    }
  }

  private load(text: string): void {
    this.policy.setFile(parsePolicy(text, this.path, (policy) => this.policy.checkFile(policy)));
    this.text = text;
  }
}
