import { createHash } from 'node:crypto';
import type { RedisClient } from './target.js';

export type ScriptArgument = string | number | Buffer;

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
