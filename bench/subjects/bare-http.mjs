// An actor that refuses everything: the least that a refusal can cost in Node.
import { once } from 'node:events';
import { createServer } from 'node:http';

export { troubles } from './troubles.mjs';

const BODY = '{"status":429,"title":"Too Many Requests"}';
const HEADERS = { 'content-type': 'application/json', 'content-length': BODY.length, 'retry-after': 60 };

export async function start() {
  const server = createServer({ keepAliveTimeout: 0 }, (_, res) => res.writeHead(429, HEADERS).end(BODY));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return { port: server.address().port };
}
