/** What is cached: a body, and for a route's answer its headers. */
export interface Content {
  readonly headers: Readonly<Record<string, string>>;
  readonly body: Buffer;
}

export interface Entry extends Content {
  /** Differs between any two stores of a key, so that Redis need not send a body that is already here. */
  readonly version: string;
  /** Digests, of equal length, joined. */
  readonly tags: string;
  /** On this process's clock. */
  readonly storedAt: number;
  readonly expiresAt: number;
}

const TAG_LENGTH = 22;

export function splitTags(tags: string): string[] {
  return Array.from({ length: tags.length / TAG_LENGTH }, (_, n) =>
    tags.slice(n * TAG_LENGTH, (n + 1) * TAG_LENGTH),
  );
}

/** What either tier spends on an entry besides its content. */
const OVERHEAD_BYTES = 800;

export function sizeOf({ body, headers, tags }: Entry): number {
  return OVERHEAD_BYTES + body.length + JSON.stringify(headers).length + tags.length;
}
