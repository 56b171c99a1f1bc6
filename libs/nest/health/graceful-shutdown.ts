import type { Server } from 'node:http';
import { setImmediate as nextTurn, setTimeout as sleep } from 'node:timers/promises';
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
/** The end of the deadline, or half of a short one, is kept for closing the app. A lost Redis takes 3 s of it. */
const CLOSING_MS = 5000;

async function drain(
  runtime: SpillwayRuntime,
  server: Server,
  delayMs: number,
  deadlineMs: number,
): Promise<void> {
  const drainMs = Math.max(deadlineMs - CLOSING_MS, deadlineMs / 2);
  const until = monotonicClock() + drainMs;
  const replays = runtime.beginStopping(drainMs);
  await sleep(Math.min(delayMs, drainMs));
  if (server.listening) server.close();
  do await sleep(LOOK_MS);
  while (runtime.gate.inFlight > 0 && monotonicClock() < until);
  await replays;
  // What is left is idle, or streams that would never end. An HTTP/2 server has no such method.
  (server as Partial<Server>).closeAllConnections?.();
}

/**
 * Makes the app's `onModuleDestroy` hooks wait for `ready`. Nest 11 has no hook ahead of them, and with
 * `enableShutdownHooks` it runs them as soon as the signal comes.
 */
function holdDestroyHooks(app: INestApplication, ready: () => Promise<void>): void {
  const { callDestroyHook } = Object.getPrototypeOf(app) as { callDestroyHook: () => Promise<void> };
  // The app is a proxy that ignores assignment.
  Object.defineProperty(app, 'callDestroyHook', {
    configurable: true,
    async value(this: unknown) {
      await ready();
      await callDestroyHook.call(this);
    },
  });
}

/** Lets the signal do what it would do with no listener. Nest's own listener ignores a second signal. */
function endNow(signal: NodeJS.Signals): void {
  process.removeAllListeners(signal);
  process.kill(process.pid, signal);
}

/**
 * On SIGTERM or SIGINT: fails readiness, keeps serving for `delay`, lets requests finish, and only then
 * closes the app. A second signal ends the process at once.
 */
export function enableGracefulShutdown(app: INestApplication, options: GracefulShutdownOptions = {}): void {
  const { delay, deadline } = parseConfig(schema, options, 'enableGracefulShutdown');
  const runtime = app.get(SpillwayRuntime);
  let closing = false;

  holdDestroyHooks(app, async () => {
    closing = true;
    await runtime.drained;
    await runtime.beginStopping();
  });

  async function shutDown(signal: NodeJS.Signals): Promise<void> {
    // Reached only if something still holds the process open.
    setTimeout(endNow, deadline, signal).unref();
    const server = app.getHttpServer() as Server;
    await (runtime.drained = drain(runtime, server, signal === 'SIGINT' ? 0 : delay, deadline));
    // With `enableShutdownHooks`, Nest has been waiting to close the app, and the hooks must run once.
    await nextTurn();
    if (!closing) await (app as { close(signal: string): Promise<void> }).close(signal);
  }

  function onSignal(signal: NodeJS.Signals): void {
    if (runtime.drained) return endNow(signal);
    shutDown(signal).catch((error: unknown) =>
      new Logger('Spillway').error(`Shutdown failed: ${messageOf(error)}`),
    );
  }

  for (const signal of SIGNALS) process.on(signal, onSignal);
  runtime.onClose(() => SIGNALS.forEach((signal) => process.off(signal, onSignal)));
}
