/** How far each kind of request has got through its callers and paths, so that a new turn brings new ones. */
const positions = new Map();

const addressOf = (caller) => `10.${caller >> 16}.${(caller >> 8) & 255}.${caller & 255}`;

/**
 * Gives a function that gives the next request's bytes. `{n}` in the path counts up to `paths`, and
 * `X-Forwarded-For` goes round `callers` addresses. `bodyBytes` or `json` makes it a POST.
 */
export function requestsFor(port, request) {
  const { path, paths = 1, callers, headers = {}, bodyBytes, json } = request;
  const content = json ?? (bodyBytes && { text: 'x'.repeat(bodyBytes - '{"text":""}'.length) });
  const payload = content ? JSON.stringify(content) : '';
  const fields = {
    host: 'bench',
    ...headers,
    ...(content && { 'content-type': 'application/json', 'content-length': payload.length }),
  };
  const lines = Object.entries(fields).map(([name, value]) => `${name}: ${value}\r\n`);
  const body = payload.length > 4096 ? Buffer.from(payload) : undefined;
  const end = `${lines.join('')}\r\n${body ? '' : payload}`;
  const [before, after] = `${content ? 'POST' : 'GET'} ${path} HTTP/1.1\r\n`.split('{n}');

  const id = `${port} ${path}`;
  const position = positions.get(id) ?? { n: 0 };
  positions.set(id, position);
  return () => {
    const n = position.n++;
    const line = after === undefined ? before : before + (n % paths) + after;
    return {
      text: callers ? `${line}x-forwarded-for: ${addressOf(n % callers)}\r\n${end}` : line + end,
      body,
    };
  };
}
