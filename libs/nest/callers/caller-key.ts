import { hiddenKey } from '../../core/limiter/stored-key.js';

/** Starts the key of a caller who has no value for a dimension, and so is counted by address. */
export const BY_ADDRESS = '@';

const LONGEST_WHOLE_LABEL = 24;

/**
 * A callback's result as text, or nothing if it names nobody. Objects and arrays from a request's body
 * name nobody: a caller could otherwise get a fresh budget by varying them.
 */
export function keyText(value: unknown): string | undefined {
  if (typeof value === 'string') return value === '' ? undefined : value;
  if (typeof value === 'bigint' || Number.isFinite(value)) return String(value);
  if (typeof value !== 'object' || value === null || Array.isArray(value)) return undefined;
  if (ArrayBuffer.isView(value))
    return Buffer.from(value.buffer, value.byteOffset, value.byteLength).toString('hex');
  // An id class, such as MongoDB's ObjectId.
  const text: unknown = typeof value.toString === 'function' && (value as { toString(): unknown }).toString();
  return typeof text === 'string' && text !== '' && !text.startsWith('[object ') ? text : undefined;
}

/** The key for what an operator typed: a raw value, or a key as events and the dashboard show it. */
export function typedKey(text: string): string {
  return /^#[\w-]{22}$|^@([\d.]+|[\da-f:]+\/\d+)$/.test(text) ? text : hiddenKey(text);
}

/** A long value may be a secret, so only its start is shown. */
export function labelOf(text: string): string {
  return text.length <= LONGEST_WHOLE_LABEL ? text : `${text.slice(0, 8)}…`;
}
