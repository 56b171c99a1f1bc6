import type { Server } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import { Logger, type INestApplication } from '@nestjs/common';
import { z } from 'zod';
import { messageOf, parseConfig } from '../../core/config/config-error.js';
import { duration } from '../../core/config/fields.js';
import { monotonicClock } from '../../core/time/clock.js';
import type { Duration } from '../../core/time/duration.js';
import { SpillwayRuntime } from '../runtime.js';

export interface GracefulShutdownOptions {
  /** How long to keep serving while readiness fails, so that balancers notice. Default: `'5s'`. Ctrl-C skips it. */
  delay?: Duration;
  /** The longest that the whole shutdown takes. Default: `'25s'`, which is within Kubernetes's 30. */
  deadline?: Duration;
}

const schema = z.strictObject({ delay: duration.prefault('5s'), deadline: duration.prefault('25s') });
const SIGNALS = ['SIGTERM', 'SIGINT'] as const;
const LOOK_MS = 10;
/** Of the time after the delay, the part that requests may take. The rest is for closing the app. */
const REQUESTS_PART = 0.85;

async function drain(
  runtime: SpillwayRuntime,
  server: Server,
  delayMs: number,
  deadlineMs: number,
): Promise<void> {
  const requestsMs = Math.max(0, deadlineMs - delayMs) * REQUESTS_PART;
  const replays = runtime.beginStopping(delayMs + requestsMs);
  await sleep(Math.min(delayMs, deadlineMs * REQUESTS_PART));
  const until = monotonicClock() + requestsMs;
  if (server.listening) server.close();
  do await sleep(LOOK_MS);
  while (runtime.gate.inFlight > 0 && monotonicClock() < until);
  await replays;
  // What is left is idle, or streams that would never end. An HTTP/2 server has no such method.
  (server as Partial<Server>).closeAllConnections?.();
}

/**
 * On SIGTERM or SIGINT: fails readiness, keeps serving for `delay`, lets requests finish, and only then
 * closes the app. A second signal ends the process at once.
 */
export function enableGracefulShutdown(app: INestApplication, options: GracefulShutdownOptions = {}): void {
  const { delay, deadline } = parseConfig(schema, options, 'enableGracefulShutdown');
  const runtime = app.get(SpillwayRuntime);
  const stopListening = () => SIGNALS.forEach((signal) => process.off(signal, shutDown));

  function shutDown(signal: NodeJS.Signals): void {
    stopListening();
    // Reached only if something still holds the process open. Then the signal does what it would have done.
    setTimeout(() => process.kill(process.pid, signal), deadline).unref();
    runtime.drained = drain(
      runtime,
      app.getHttpServer() as Server,
      signal === 'SIGINT' ? 0 : delay,
      deadline,
    );
    runtime.drained
      .then(() => (app as { close(signal: string): Promise<void> }).close(signal))
      .catch((error: unknown) => new Logger('Spillway').error(`Shutdown failed: ${messageOf(error)}`));
  }

  for (const signal of SIGNALS) process.on(signal, shutDown);
  runtime.onClose(stopListening);
}
