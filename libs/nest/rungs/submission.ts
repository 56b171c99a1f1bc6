import type { TLSSocket } from 'node:tls';
import type { StoredRequest } from '../../core/deferral/stored.js';
import { digest } from '../../core/limiter/stored-key.js';
import type { Passage } from '../guard/passage.js';

/** These describe the first connection. `Accept-Encoding` goes too, so that the result is stored readable. */
const NOT_REPLAYED =
  /^(:.*|connection|keep-alive|proxy-connection|transfer-encoding|te|trailer|upgrade|expect|content-length|accept-encoding)$/i;

export function storedRequest({ exchange: { req, url } }: Passage, body: Buffer): StoredRequest {
  const headers: string[] = [];
  for (let at = 0; at < req.rawHeaders.length; at += 2) {
    const name = req.rawHeaders[at] === ':authority' && !req.headers.host ? 'host' : req.rawHeaders[at]!;
    if (!NOT_REPLAYED.test(name)) headers.push(name, req.rawHeaders[at + 1]!);
  }
  const { remoteAddress = '', encrypted = false } = req.socket as Partial<TLSSocket>;
  return { method: req.method!, url, headers, remoteAddress, encrypted, body };
}

/** Whose share of the queue a request takes. */
export function callerOf({ visit }: Passage): string {
  const user = visit.valueOf('user');
  return user === undefined ? `address ${visit.addressKey}` : `user ${user}`;
}

/** Callers whom we cannot name may share an address, so their credentials keep their stored answers apart. */
export function scopedKey(passage: Passage, key: string): string {
  const { visit, req } = passage;
  if (visit.valueOf('user') !== undefined) return key;
  const { authorization, cookie, 'x-api-key': apiKey } = req.headers;
  return JSON.stringify([key, authorization ?? apiKey ?? (req.user ? cookie : undefined)]);
}

export function fingerprintOf({ exchange: { req, url } }: Passage, body: Buffer): string {
  return digest(`${req.method} ${url} ${digest(body)}`);
}

/** Until the request's bearer JWT expires. The token is only read here; the app's guards verify it. */
export function credentialLifeMs(authorization: string | undefined): number {
  const payload = /^bearer +[\w-]+\.([\w-]+)\.[\w-]*$/i.exec(authorization ?? '')?.[1];
  if (payload === undefined) return Infinity;
  try {
    const { exp } = JSON.parse(Buffer.from(payload, 'base64url').toString()) as { exp?: unknown };
    return typeof exp === 'number' ? Math.max(0, exp * 1000 - Date.now()) : Infinity;
  } catch {
    return Infinity;
  }
}
