import { isIP } from 'node:net';
import fc from 'fast-check';
import { AddressKeys } from './address.js';
import { CallerList } from './caller-list.js';

describe('addresses', () => {
  const keys = new AddressKeys(64);

  it('gives any forwarded text a key that is an address or a network, or none', () => {
    const noise = fc.array(
      fc.constantFrom('[', ']', ':', '::', '.', '%eth0', '0', '256', 'ffff', '1.2.3.4', ' ', '/', '0x7f'),
      { maxLength: 9 },
    );
    const property = fc.property(
      fc.oneof(
        noise.map((parts) => parts.join('')),
        fc.string({ unit: 'binary' }),
      ),
      (text) => {
        const key = keys.keyOf(text);
        return key === undefined || isIP(key.replace(/\/64$/, '')) !== 0;
      },
    );
    fc.assert(property, { seed: 5, numRuns: 10_000 });
  });

  it('gives every spelling of an address one key', () => {
    const property = fc.property(fc.ipV4(), fc.ipV6(), fc.nat(65_535), (v4, v6, port) => {
      expect(
        [`${v4}:${port}`, `::ffff:${v4}`, `[::ffff:${v4}]:${port}`, ` ${v4} `].map((text) =>
          keys.keyOf(text),
        ),
      ).toEqual(Array(4).fill(v4));
      expect(
        [`[${v6}]:${port}`, `[${v6}]`, v6.toUpperCase(), `${v6}%eth0`].map((text) => keys.keyOf(text)),
      ).toEqual(Array(4).fill(keys.keyOf(v6)));
    });
    fc.assert(property, { seed: 5, numRuns: 500 });
  });

  it.each(['10.0.0.0/33', '10.0.0', 'example.com', '::/129', '10.0.0.0/8/8', ''])(
    'rejects %j in a list',
    (entry) => {
      expect(() => new CallerList().add({ ip: [entry] }, () => true)).toThrow(
        /ip.0: .* is not an address or a CIDR range/,
      );
    },
  );

  it('keeps IPv4 and IPv6 ranges apart', () => {
    const list = new CallerList();
    list.add({ ip: ['0.0.0.0/0', '2001:db8::1'] }, () => true);
    expect(
      ['9.9.9.9', '::ffff:9.9.9.9', '2001:db8::1', '2001:db8::2', '::1'].map((text) => list.hasAddress(text)),
    ).toEqual([true, true, true, false, false]);
  });
});
