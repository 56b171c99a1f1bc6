import { isIPv4 } from 'node:net';
import ipaddr from 'ipaddr.js';
import { LRUCache } from 'lru-cache';

export type Address = ipaddr.IPv4 | ipaddr.IPv6;

const LONGEST_ADDRESS = 80;
const MAPPED = '::ffff:';

/** Reads an address as sockets and proxies write it: with or without a port, brackets or a zone. */
export function parseAddress(text: string): Address | undefined {
  if (text.length > LONGEST_ADDRESS) return undefined;
  const trimmed = text.trim();
  const [, bracketed, withPort] = /^\[(.+)\](?::\d+)?$|^([\d.]+):\d+$/.exec(trimmed) ?? [];
  const bare = (bracketed ?? withPort ?? trimmed).replace(/%.*/, '');
  return isIPv4(bare) || ipaddr.IPv6.isValid(bare) ? ipaddr.process(bare) : undefined;
}

/** Turns addresses into the keys that callers are counted under: IPv4 whole, and IPv6 by its network. */
export class AddressKeys {
  private readonly known = new LRUCache<string, string>({ max: 10_000 });
  private lastText: string | undefined;
  private lastKey: string | undefined;

  constructor(private readonly ipv6Prefix: number) {}

  keyOf(text: string | undefined): string | undefined {
    if (text !== this.lastText) {
      this.lastText = text;
      this.lastKey = text === undefined ? undefined : this.read(text);
    }
    return this.lastKey;
  }

  private read(text: string): string | undefined {
    const unmapped = text.startsWith(MAPPED) ? text.slice(MAPPED.length) : text;
    if (isIPv4(unmapped)) return unmapped;
    let key = this.known.get(text);
    if (key !== undefined) return key;
    const address = parseAddress(text);
    if (address === undefined) return undefined;
    key = address.toString();
    if (address.kind() === 'ipv6') {
      key = `${ipaddr.IPv6.networkAddressFromCIDR(`${key}/${this.ipv6Prefix}`).toString()}/${this.ipv6Prefix}`;
    }
    this.known.set(Buffer.from(text).toString(), key);
    return key;
  }
}
