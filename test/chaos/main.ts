import { randomBytes } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { parseArgs } from 'node:util';
import { z } from 'zod';
import { startRedis, startSentinel } from '../support/redis.js';
import { audit } from './audit.js';
import { Clients } from './clients.js';
import { instanceFaults, queueFaults, type Faults } from './faults.js';
import { startOrderFleet } from './order-fleet.js';
import { dealt, seeded, type Random } from './random.js';

const LIMIT = '100/s';
const OFFERED_PER_SECOND = 125;
const MAX_DEPTH = 1500;
const LONGEST_RUN_MS = 600_000;
/** Longer than a crashed instance's lease and BullMQ's lock. */
const PATIENCE_MS = 45_000;

const text = { type: 'string' } as const;
const { values } = parseArgs({
  options: { seed: text, accepted: text, faults: text, 'no-wait': { type: 'boolean' } },
});
const whole = (fallback: number) => z.coerce.number().int().min(0).default(fallback);
const parsed = z.object({ seed: whole(1), accepted: whole(10_000), faults: whole(100) }).safeParse(values);
if (!parsed.success) throw new Error(z.prettifyError(parsed.error));
const goal = parsed.data;
const noWait = values['no-wait'] ?? false;
const stream = (name: string) => seeded(goal.seed, name);

const [limits, queue] = await Promise.all([startRedis(), startSentinel({ durable: true })]);
const secret = randomBytes(16).toString('hex');
const bounds = { maxDepth: MAX_DEPTH, maxPerCaller: MAX_DEPTH };
const defer = { redis: queue.target, secret, ...bounds, waitForReplicas: noWait ? 0 : undefined };
const spillway = { redis: limits.url, namespace: 'chaos', defer };
const fleet = await startOrderFleet(3, { rate: LIMIT, spillway });

const startedAt = Date.now();
const clients = new Clients(fleet, stream('orders'));
const struck: string[] = [];
const reached = () => clients.accepted > goal.accepted && struck.length > goal.faults;
const goesOn = () => !reached() && Date.now() - startedAt < LONGEST_RUN_MS;

async function strike(faults: Faults, random: Random) {
  for (const name of dealt(Object.keys(faults), random)) {
    if (!goesOn()) return;
    await sleep(500 + random() * 1500);
    await faults[name]();
    struck.push(name);
  }
}

const line = (name: string, count: number) => console.log(`  ${name.padEnd(44)}${String(count).padStart(6)}`);

console.log(`Chaos run with seed ${goal.seed}, ${noWait ? 'without' : 'with'} WAIT`);
const traffic = setInterval(() => clients.place(), 1000 / OFFERED_PER_SECOND);
try {
  await Promise.all([
    strike(instanceFaults(fleet, limits, stream('instances')), stream('instance faults')),
    strike(queueFaults(queue, stream('queue')), stream('queue faults')),
  ]);
  clearInterval(traffic);
  await clients.settle(PATIENCE_MS);

  const { counts, broken } = audit(clients.orders, fleet.runs());
  console.log(`${struck.length} faults in ${Math.round((Date.now() - startedAt) / 1000)} s`);
  for (const name of new Set(struck.toSorted())) line(name, struck.filter((one) => one === name).length);
  console.log("The clients' ledger");
  for (const [name, orders] of Object.entries(counts)) line(name, orders.length);
  console.log('Broken promises');
  for (const [name, orders] of Object.entries(broken)) line(name, orders.length);
  line('instances that crashed', fleet.crashes.length);

  // Without WAIT, losses are what the run is there to count.
  const failures = noWait ? [] : Object.values(broken).flat();
  for (const order of failures.slice(0, 5)) console.error(JSON.stringify(order));
  for (const output of fleet.crashes) console.error(output);
  if (!reached()) console.error('The run ran out of time before it had enough orders and faults.');
  process.exitCode = failures.length + fleet.crashes.length > 0 || !reached() ? 1 : 0;
} finally {
  clearInterval(traffic);
  await Promise.all([fleet.stop(), limits.stop(), queue.stop()]);
}
