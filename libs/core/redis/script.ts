import { createHash } from 'node:crypto';
import type { RedisClient } from './target.js';

export type ScriptArgument = string | number | Buffer;

/**
 * The keys for a script that also uses others of their slot. While a Cluster moves that slot, some of those
 * are elsewhere and would read as missing. With a key that never exists, Redis answers TRYAGAIN instead.
 */
export function wholeSlot(...keys: string[]): string[] {
  return [...keys, `${keys[0]}:absent`];
}

/** A Lua script, sent by its digest, and whole when Redis does not know it. */
export class Script {
  private readonly sha: string;

  constructor(readonly source: string) {
    this.sha = createHash('sha1').update(source).digest('hex');
  }

  /** Strings in the reply arrive as Buffers. */
  run(client: RedisClient, keys: readonly string[], args: readonly ScriptArgument[]): Promise<unknown> {
    return client.callBuffer('evalsha', [this.sha, keys.length, ...keys, ...args]).catch((error: Error) => {
      if (!error.message.startsWith('NOSCRIPT')) throw error;
      return client.callBuffer('eval', [this.source, keys.length, ...keys, ...args]);
    });
  }
}
