import type { IncomingMessage } from 'node:http';
import { orAfter } from '../../core/time/or-after.js';

const MAX_BODY_WAIT_MS = 10_000;

export type TappedBody = Buffer | { missing: string };

/** Keeps a request's body, byte for byte, while the app's own parser reads it as usual. */
export class BodyTap {
  private chunks: Buffer[] | undefined = [];
  private bytes = 0;
  private ended = false;
  private onEnd: (() => void) | undefined;

  constructor(
    private readonly req: IncomingMessage,
    private readonly maxBytes: number,
  ) {
    if (Number(req.headers['content-length']) > maxBytes) {
      this.chunks = undefined;
      return;
    }
    // A `data` listener would start the flow before the parser is there to read it.
    const push = req.push.bind(req);
    req.push = (chunk: Buffer | string | null, encoding) => {
      this.record(chunk, encoding);
      return push(chunk, encoding);
    };
  }

  private peek(): Buffer | undefined {
    return this.ended && this.chunks ? Buffer.concat(this.chunks) : undefined;
  }

  /** The whole body. With `consume`, what no parser has read is read and dropped; without, it stays for the app. */
  async whole(consume: boolean): Promise<TappedBody> {
    const { req } = this;
    if (this.chunks && !this.ended) {
      const ended = new Promise<void>((resolve) => (this.onEnd = resolve));
      req.once('close', () => this.onEnd?.());
      if (consume) req.resume();
      // Asking for more than there is makes the stream buffer that much, and takes nothing from it.
      else req.read(this.maxBytes + 1);
      await orAfter(ended, MAX_BODY_WAIT_MS);
    }
    if (this.chunks === undefined) return { missing: `its body is over ${this.maxBytes} bytes` };
    return this.peek() ?? { missing: 'its body did not arrive in time' };
  }

  private record(chunk: Buffer | string | null, encoding: BufferEncoding | undefined): void {
    if (chunk === null) {
      this.ended = true;
    } else if (this.chunks) {
      const bytes = typeof chunk === 'string' ? Buffer.from(chunk, encoding) : chunk;
      this.bytes += bytes.length;
      if (this.bytes <= this.maxBytes) return void this.chunks.push(bytes);
      this.chunks = undefined;
    }
    this.onEnd?.();
  }
}
