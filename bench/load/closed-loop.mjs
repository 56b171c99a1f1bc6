import { Connection } from './connection.mjs';
import { requestsFor } from './requests.mjs';

const STALL_MS = 20_000;

/** Connections stay open between turns, so that no turn pays for accepting them. */
const kept = new Map();

function connectionsTo(port, count) {
  const open = (kept.get(port) ?? []).filter((connection) => !connection.closed);
  while (open.length < count) open.push(new Connection(port));
  kept.set(port, open);
  return open.slice(0, count);
}

/** Each connection sends again as soon as it is answered, for `ms` or until `total` have been sent. */
export async function closedLoop({ port, request, connections, ms = Infinity, total = Infinity }) {
  const next = requestsFor(port, request);
  const open = connectionsTo(port, connections);
  const statuses = {};
  const started = performance.now();
  let count = 0;
  let answeredAt = started;
  const watchdog = setInterval(() => {
    if (performance.now() - answeredAt > STALL_MS) for (const connection of open) connection.close();
  }, 1000);

  const keepBusy = (connection) =>
    new Promise((done) => {
      function send() {
        if (connection.closed || count >= total || answeredAt - started >= ms) return done();
        count++;
        connection.send(next(), onAnswer);
      }
      function onAnswer(status) {
        statuses[status] = (statuses[status] ?? 0) + 1;
        answeredAt = performance.now();
        send();
      }
      send();
    });
  await Promise.all(open.map(keepBusy));
  clearInterval(watchdog);
  return { count, statuses, ms: answeredAt - started };
}
