import { locate, rungOf, toAnswer, type Answer } from './answer.js';

interface Copy {
  url: string;
  headers: [string, string][];
  chunks: Uint8Array<ArrayBuffer>[];
  bytes: number;
  /** When the origin made it, on this client's clock. */
  madeAt: number;
}

const MOST_COPIES = 1000;
const MOST_CHANGES = 100;
/** One answer may take this part of the memory. */
const LARGEST_SHARE = 1 / 4;
const GONE = new Set([401, 403, 404, 410]);
const NOT_REUSABLE = /\b(no-store|no-cache|must-revalidate)\b/i;
/** These describe one exchange, not the content. */
const NOT_KEPT = [
  'set-cookie',
  'content-encoding',
  'content-length',
  'ratelimit',
  'retry-after',
  'spillway-degraded',
];

/** The last good answer to each GET, by caller, bounded in bytes and number. The oldest goes first. */
export class Copies {
  private readonly copies = new Map<string, Copy>();
  private bytes = 0;
  /** Counts the calls of `forget`. */
  changes = 0;
  /** The URLs of the latest of them, oldest first. */
  private readonly changed: string[] = [];

  constructor(
    private readonly maxBytes: number,
    private readonly maxAgeMs: number,
  ) {}

  recall(key: string): Answer | undefined {
    const copy = this.copies.get(key);
    if (!copy) return undefined;
    const ageMs = Date.now() - copy.madeAt;
    if (ageMs > this.maxAgeMs) return undefined;
    const response = new Response(new Blob(copy.chunks), { headers: copy.headers });
    response.headers.set('age', String(Math.max(0, Math.floor(ageMs / 1000))));
    return toAnswer(locate(response, copy), 'local');
  }

  /** Gives a response to use in place of this one. Its body is copied as the caller reads it, never ahead. `sentAt` is `changes` as the request left. */
  record(key: string, url: string, response: Response, sentAt: number): Response {
    if (GONE.has(response.status)) this.delete(key);
    if (response.status !== 200 || !response.body || rungOf(response) === 'lite') return response;
    const { headers } = response;
    if (NOT_REUSABLE.test(headers.get('cache-control') ?? '') || headers.get('vary')?.includes('*')) {
      this.delete(key);
      return response;
    }
    const kept = [...headers].filter(([name]) => !NOT_KEPT.includes(name));

    const madeAt = Date.now() - (Number(headers.get('age')) || 0) * 1000;
    const chunks: Uint8Array<ArrayBuffer>[] = [];
    let bytes = key.length + kept.join().length;
    const fits = () => bytes <= this.maxBytes * LARGEST_SHARE;
    const reader = (response.body as ReadableStream<Uint8Array>).getReader();
    // Node's TransformStream would double the cost of a call.
    const recorder = new ReadableStream<Uint8Array>(
      {
        pull: async (stream) => {
          const { done, value } = await reader.read();
          if (done) {
            this.delete(key);
            if (fits() && !this.changedSince(sentAt, url))
              this.add(key, { url, headers: kept, chunks, bytes, madeAt });
            return stream.close();
          }
          bytes += value.byteLength;
          if (fits()) chunks.push(new Uint8Array(value));
          else chunks.length = 0;
          stream.enqueue(value);
        },
        cancel: (reason) => reader.cancel(reason),
      },
      { highWaterMark: 0 },
    );
    return locate(new Response(recorder, response), response);
  }

  /** Drops every caller's copy of `url`. */
  forget(url: string): void {
    this.changes++;
    if (this.changed.push(url) > MOST_CHANGES) this.changed.shift();
    for (const [key, copy] of this.copies) if (copy.url === url) this.delete(key);
  }

  private changedSince(changes: number, url: string): boolean {
    const since = this.changes - changes;
    return since > 0 && (since > MOST_CHANGES || this.changed.slice(-since).includes(url));
  }

  private add(key: string, copy: Copy): void {
    this.copies.set(key, copy);
    this.bytes += copy.bytes;
    for (const oldest of this.copies.keys()) {
      if (this.bytes <= this.maxBytes && this.copies.size <= MOST_COPIES) return;
      this.delete(oldest);
    }
  }

  private delete(key: string): void {
    this.bytes -= this.copies.get(key)?.bytes ?? 0;
    this.copies.delete(key);
  }
}
