import { hash } from 'node:crypto';

const DIGEST_MARK = '#';
const PLAIN = /^[!"$-~][ -~]{0,63}$/;

/** 132 bits of SHA-256, in 22 URL-safe characters. */
export function digest(data: string | Buffer): string {
  return hash('sha256', data, 'base64url').slice(0, 22);
}

/** For a key that may be a secret. */
export function hiddenKey(text: string): string {
  return DIGEST_MARK + digest(text);
}

/** A short printable key stays as it is; any other becomes a digest, which no plain key can equal. */
export function storedKey(text: string): string {
  return PLAIN.test(text) ? text : hiddenKey(text);
}
