import { createCipheriv, createDecipheriv, hkdfSync } from 'node:crypto';
import { takeRandomBytes } from './random-bytes.js';

// A sealed record is: version (1 byte), key id (4), nonce (12), tag (16), ciphertext.
const VERSION = 1;
const NONCE_AT = 5;
const TAG_AT = 17;
const TEXT_AT = 33;

/** AES-256-GCM under the first of a list of secrets; any of them opens. */
export class Sealer {
  /** Names the secret that seals now. */
  readonly keyId: string;
  private readonly keys = new Map<string, Buffer>();

  constructor(secrets: readonly string[], namespace: string) {
    for (const secret of secrets) {
      const derived = Buffer.from(hkdfSync('sha256', secret, namespace, 'spillway seal 1', 36));
      this.keys.set(derived.toString('hex', 32), derived.subarray(0, 32));
    }
    this.keyId = [...this.keys.keys()][0]!;
  }

  knows(keyId: string): boolean {
    return this.keys.has(keyId);
  }

  /** `place` ties the record to where it is stored, so that it opens nowhere else. */
  seal(plain: Buffer, place: string): Buffer {
    const head = Buffer.allocUnsafe(TAG_AT);
    head[0] = VERSION;
    head.write(this.keyId, 1, 'hex');
    takeRandomBytes(TAG_AT - NONCE_AT).copy(head, NONCE_AT);
    const cipher = createCipheriv('aes-256-gcm', this.keys.get(this.keyId)!, head.subarray(NONCE_AT));
    const text = cipher.setAAD(Buffer.from(place)).update(plain);
    cipher.final();
    return Buffer.concat([head, cipher.getAuthTag(), text]);
  }

  /** The key that a record names, if its version and its secret are known here. */
  keyOf(sealed: Buffer): Buffer | undefined {
    return sealed[0] === VERSION ? this.keys.get(sealed.toString('hex', 1, NONCE_AT)) : undefined;
  }

  /** Returns nothing for an unknown version or secret, and for a record that has been changed. */
  open(sealed: Buffer, place: string): Buffer | undefined {
    const key = this.keyOf(sealed);
    if (key === undefined || sealed.length < TEXT_AT) return undefined;
    const decipher = createDecipheriv('aes-256-gcm', key, sealed.subarray(NONCE_AT, TAG_AT));
    decipher.setAAD(Buffer.from(place)).setAuthTag(sealed.subarray(TAG_AT, TEXT_AT));
    try {
      return Buffer.concat([decipher.update(sealed.subarray(TEXT_AT)), decipher.final()]);
    } catch {
      return undefined;
    }
  }
}
