import { hash, timingSafeEqual } from 'node:crypto';
import type { IncomingMessage } from 'node:http';

const sha256 = (text: string) => hash('sha256', text, 'buffer');

/** Whether the request bears the token. It takes the same time however much of a wrong one is right. */
export function bearsToken(req: IncomingMessage, token: string | undefined): boolean {
  const given = /^bearer +(.+)$/i.exec(req.headers.authorization ?? '')?.[1];
  return token !== undefined && given !== undefined && timingSafeEqual(sha256(given), sha256(token));
}
