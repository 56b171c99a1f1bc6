import type { IncomingMessage } from 'node:http';
import { unescape } from 'node:querystring';
import { ConfigError } from '../../../core/config/config-error.js';
import type { Author } from '../../../core/policy/audit-trail.js';
import { MAX_POLICY_BYTES } from '../../../core/policy/policy-text.js';
import { StoreUnavailableError } from '../../../core/policy/store/store.js';
import { RedisUnavailableError } from '../../../core/redis/redis-link.js';
import { jsonAnswer, type Answer } from '../../answers/answer.js';
import { problem } from '../../answers/problem.js';
import type { EndpointCall } from '../../gate/endpoint.js';
import type { Desk } from '../desk.js';
import { AdminError } from './action.js';
import { ACTIONS } from './actions.js';

const LONGEST_OPERATOR_NAME = 64;

/** The largest body is a policy to check. The rest of a larger one is read and dropped, so that the 413 arrives. */
function readText(req: IncomingMessage): Promise<string> {
  return new Promise((resolve, reject) => {
    const chunks: Buffer[] = [];
    let bytes = 0;
    req.on('data', (chunk: Buffer) => {
      if ((bytes += chunk.length) <= MAX_POLICY_BYTES) chunks.push(chunk);
      else reject(new AdminError(413, 'The body is larger than 4 MiB.'));
    });
    req.on('end', () => resolve(new TextDecoder().decode(Buffer.concat(chunks))));
    req.on('error', () => reject(new AdminError(400, 'The body was cut short.')));
  });
}

function readJson(text: string): unknown {
  try {
    return JSON.parse(text.trim() || '{}');
  } catch {
    throw new AdminError(400, 'The body is not JSON.');
  }
}

function authorOf({ headers, socket }: IncomingMessage): Author {
  const name = unescape(String(headers['spillway-operator'] ?? '')).slice(0, LONGEST_OPERATOR_NAME);
  return { by: name || 'admin', address: socket.remoteAddress?.replace(/^::ffff:/, '') };
}

function failure(error: unknown): Answer {
  if (error instanceof AdminError) return problem({ status: error.status, detail: error.message });
  if (error instanceof ConfigError) return problem({ status: 400, detail: error.message });
  if (error instanceof StoreUnavailableError || error instanceof RedisUnavailableError) {
    return problem({ status: 503, detail: error.message, retryAfterMs: 1000 });
  }
  throw error;
}

/** Answers a request under `/api` that bears the admin token. */
export async function answerAdmin(desk: Desk, { req, subpath, query }: EndpointCall): Promise<Answer> {
  const path = subpath.replace(/\/$/, '');
  const name = unescape(path.slice(path.lastIndexOf('/') + 1));
  const byMethod = ACTIONS[path] ?? ACTIONS[path.replace(/[^/]+$/, ':name')];
  if (byMethod === undefined) {
    return problem({ status: 404, detail: `The admin API has ${Object.keys(ACTIONS).join(', ')}.` });
  }
  const action = byMethod[req.method === 'HEAD' ? 'GET' : req.method!];
  if (action === undefined) {
    const allow = Object.keys(byMethod).join(', ');
    return problem({ status: 405, detail: `Use ${allow}.`, headers: { allow } });
  }
  try {
    const author = authorOf(req);
    const text = await readText(req);
    return jsonAnswer(
      200,
      JSON.stringify(await action(desk, { name, query, text, json: () => readJson(text), author })),
    );
  } catch (error) {
    return failure(error);
  }
}
