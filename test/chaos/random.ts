import { hash } from 'node:crypto';

export type Random = () => number;

/** Numbers in [0, 1) that depend only on the seed and the stream's name. */
export function seeded(seed: number, stream: string): Random {
  let drawn = 0;
  return () => hash('sha256', `${seed} ${stream} ${drawn++}`, 'buffer').readUInt32BE() / 2 ** 32;
}

/** The items without end, in random order, each once before any comes again. */
export function* dealt<T>(items: readonly T[], random: Random): Generator<T> {
  for (;;) {
    const deck = [...items];
    while (deck.length > 0) yield deck.splice(Math.floor(random() * deck.length), 1)[0];
  }
}
