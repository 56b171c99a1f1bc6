import type { IncomingMessage } from 'node:http';
import { promisify } from 'node:util';
import { gzip } from 'node:zlib';
import type { Answer } from '../answers/answer.js';

let forms: Promise<{ plain: Answer; packed: Answer }> | undefined;

async function load() {
  const { page } = await import('./page.generated.js');
  const body = Buffer.from(page.html);
  const headers = {
    'content-type': 'text/html; charset=utf-8',
    'content-security-policy': page.contentSecurityPolicy,
    // A proxy that rewrote the page would break the policy's hashes.
    'cache-control': 'no-cache, no-transform',
    'x-content-type-options': 'nosniff',
    'referrer-policy': 'no-referrer',
    vary: 'accept-encoding',
  };
  return {
    plain: { status: 200, headers, body },
    packed: {
      status: 200,
      headers: { ...headers, 'content-encoding': 'gzip' },
      body: await promisify(gzip)(body),
    },
  };
}

/** The whole dashboard. It holds no data, so it needs no token. It is loaded when first asked for. */
export async function dashboardPage(req: IncomingMessage): Promise<Answer> {
  const { plain, packed } = await (forms ??= load());
  return /\bgzip\s*(,|$)/.test(req.headers['accept-encoding'] ?? '') ? packed : plain;
}
