import { ConfigError } from '../../core/config/config-error.js';
import type { CallerLists } from '../../core/policy/layer.js';
import { quote } from '../../core/time/duration.js';
import { parseAddress, type Address } from './address.js';
import { typedKey } from './caller-key.js';

const IPV4_MAPPED = 0xffffn << 32n;

function bitsOf(address: Address): bigint {
  const bits = BigInt(`0x${Buffer.from(address.toByteArray()).toString('hex')}`);
  return address.kind() === 'ipv4' ? IPV4_MAPPED | bits : bits;
}

/** An allow list or a deny list. A lookup costs one set probe for each prefix length in use. */
export class CallerList {
  /** By dimension, other than `ip`. */
  readonly keys = new Map<string, Set<string>>();
  /** Networks, by how many low bits their prefix leaves out. */
  private readonly networks = new Map<bigint, Set<bigint>>();

  get empty(): boolean {
    return this.keys.size === 0 && this.networks.size === 0;
  }

  add(lists: CallerLists, isDimension: (name: string) => boolean): void {
    for (const [dimension, entries] of Object.entries(lists)) {
      if (dimension === 'total' || !isDimension(dimension)) {
        throw new ConfigError([dimension], 'is not a dimension that tells callers apart');
      }
      entries.forEach((entry, index) => {
        if (dimension === 'ip') return this.addNetwork(entry.trim(), [dimension, index]);
        this.keys.set(dimension, (this.keys.get(dimension) ?? new Set()).add(typedKey(entry)));
      });
    }
  }

  hasAddress(text: string): boolean {
    const address = this.networks.size > 0 ? parseAddress(text) : undefined;
    if (address === undefined) return false;
    const bits = bitsOf(address);
    for (const [hostBits, networks] of this.networks) if (networks.has(bits >> hostBits)) return true;
    return false;
  }

  hasKey(dimension: string, key: string): boolean {
    return this.keys.get(dimension)?.has(key) ?? false;
  }

  private addNetwork(entry: string, path: PropertyKey[]): void {
    const [, text = '', prefix] = /^([^/]*)(?:\/(\d{1,3}))?$/.exec(entry) ?? [];
    const address = parseAddress(text);
    const width = address?.kind() === 'ipv4' && !text.toLowerCase().includes('ffff:') ? 32 : 128;
    const hostBits = BigInt(width - Number(prefix ?? width));
    if (address === undefined || hostBits < 0n) {
      throw new ConfigError(path, `${quote(entry)} is not an address or a CIDR range, such as '10.0.0.0/8'`);
    }
    this.networks.set(hostBits, (this.networks.get(hostBits) ?? new Set()).add(bitsOf(address) >> hostBits));
  }
}
