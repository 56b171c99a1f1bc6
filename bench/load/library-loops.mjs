// Closed loops through client libraries. Their answers have the form of closedLoop's.
import { once } from 'node:events';
import { saturate } from './saturate.mjs';

const kept = new Map();

async function keep(id, make) {
  if (!kept.has(id)) kept.set(id, await make());
  return kept.get(id);
}

async function tally(statusOf, options) {
  const statuses = {};
  async function work(n, lane) {
    const status = await statusOf(n, lane);
    statuses[status] = (statuses[status] ?? 0) + 1;
  }
  return { ...(await saturate(work, options)), statuses };
}

/** The status is the event of the answer, such as `exception`. */
export async function webSocketLoop({ port, request: { paths }, connections, ms }) {
  const { WebSocket } = await import('ws');
  async function open() {
    const socket = new WebSocket(`ws://127.0.0.1:${port}`);
    await once(socket, 'open');
    return socket;
  }
  const sockets = await keep(port, () => Promise.all(Array.from({ length: connections }, open)));
  async function exchange(n, lane) {
    sockets[lane].send(`{"event":"r${n % paths}","data":1}`);
    const [answer] = await once(sockets[lane], 'message');
    return JSON.parse(answer).event;
  }
  return tally(exchange, { inFlight: connections, ms });
}

/** Through Spillway's client if `viaClient`, else plain fetch. */
export async function fetchLoop({ port, paths, viaClient, connections, ms }) {
  const { createClient } = await import('nestjs-spillway/client');
  const caller = viaClient ? await keep(port, () => createClient()) : globalThis;
  async function get(n) {
    const response = await caller.fetch(`http://127.0.0.1:${port}/r${n % paths}`);
    await response.json();
    return response.status;
  }
  return tally(get, { inFlight: connections, ms });
}
