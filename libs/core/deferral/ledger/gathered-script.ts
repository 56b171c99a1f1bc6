import { lua as redisLua } from '../../redis/lua.generated.js';
import { Script, wholeSlot, type ScriptArgument } from '../../redis/script.js';
import type { RedisClient } from '../../redis/target.js';
import { lua } from './lua.generated.js';

const MAX_CALLS = 64;

/** JSON, then perhaps a sealed result and a sealed identity. */
export type RawReply = [json: Buffer, result?: Buffer | null, identity?: Buffer | null];

interface Gathering {
  inputs: object[];
  sealed: Buffer[];
  replies: Promise<RawReply[]>;
}

/** One of the ledger's scripts. Its calls of one event-loop turn go to Redis as one. */
export class GatheredScript {
  private readonly script: Script;
  private readonly gatherings = new WeakMap<RedisClient, Gathering>();

  constructor(body: string) {
    const parts = [
      redisLua.clock,
      lua.records,
      'local function handle(input, sealed)',
      body,
      'end',
      lua.gathered,
    ];
    this.script = new Script(parts.join('\n'));
  }

  /** A client always comes with the same `key`. */
  async call(client: RedisClient, key: string, input: object, sealed?: Buffer): Promise<RawReply> {
    const gathering = this.gatherings.get(client) ?? this.begin(client, key);
    const calls = gathering.inputs.push(
      sealed ? { sealedAt: 1 + gathering.sealed.push(sealed), ...input } : input,
    );
    if (calls === MAX_CALLS) this.gatherings.delete(client);
    return (await gathering.replies)[calls - 1]!;
  }

  private begin(client: RedisClient, key: string): Gathering {
    const send = () => {
      if (this.gatherings.get(client) === gathering) this.gatherings.delete(client);
      const args: ScriptArgument[] = [JSON.stringify(gathering.inputs), ...gathering.sealed];
      return this.script.run(client, wholeSlot(key), args) as Promise<RawReply[]>;
    };
    const gathering: Gathering = { inputs: [], sealed: [], replies: new Promise(setImmediate).then(send) };
    this.gatherings.set(client, gathering);
    return gathering;
  }
}
