import { randomBytes, scrypt, scryptSync, timingSafeEqual } from 'node:crypto';
import { promisify } from 'node:util';

const HASH_BYTES = 32;
const derive = promisify<string, string, number, Buffer>(scrypt);

export function hashPassword(password: string): string {
  const salt = randomBytes(16).toString('hex');
  return `${salt}:${scryptSync(password, salt, HASH_BYTES).toString('hex')}`;
}

/** Takes as long with no `stored` hash as with one, so the time does not tell which accounts exist. */
export async function verifyPassword(password: string, stored: string | undefined): Promise<boolean> {
  const [salt = '', hash] = stored?.split(':') ?? [];
  const actual = await derive(password, salt, HASH_BYTES);
  return hash !== undefined && timingSafeEqual(actual, Buffer.from(hash, 'hex'));
}
