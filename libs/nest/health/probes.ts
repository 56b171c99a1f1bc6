import { HttpException } from '@nestjs/common';
import type { LazyModuleLoader } from '@nestjs/core';
import type { HealthCheckService, HealthIndicatorFunction } from '@nestjs/terminus';
import { messageOf } from '../../core/config/config-error.js';
import { monotonicClock } from '../../core/time/clock.js';
import { orAfter } from '../../core/time/or-after.js';
import { jsonAnswer, writeAnswer, type Answer } from '../answers/answer.js';
import { bearsToken } from '../gate/admin-token.js';
import type { Endpoint, EndpointCall } from '../gate/endpoint.js';
import type { Indicator } from '../options.js';
import type { SpillwayRuntime } from '../runtime.js';
import { componentsOf } from './components.js';

const REUSE_MS = 1000;
const DEPENDENCY_DEADLINE_MS = 2000;

type Results = Record<string, { status: string; [detail: string]: unknown }>;

const GRAVITY = ['up', 'degraded', 'down'];

const anyDown = (results: Results) => Object.values(results).some((result) => result?.status === 'down');

/** Where two results have one name, the graver stands. */
function merged(each: Results[]): Results {
  const entries = each.flatMap((results) => Object.entries(results));
  return Object.fromEntries(
    entries.toSorted(([, a], [, b]) => GRAVITY.indexOf(a.status) - GRAVITY.indexOf(b.status)),
  );
}

const plain = (code: number, status: string) => jsonAnswer(code, JSON.stringify({ status }));
const OK = plain(200, 'ok');

/** The three probes. They never queue, and however often they are called they ask a dependency once a second. */
export class Probes {
  private terminus: Promise<HealthCheckService> | undefined;
  private latest: Results | undefined;
  private checking: Promise<Results> | undefined;
  private checkedAt = -Infinity;

  constructor(
    private readonly runtime: SpillwayRuntime,
    private readonly loader: LazyModuleLoader,
  ) {}

  endpoints(): Endpoint[] {
    const probe = (suffix: string, answer: (call: EndpointCall) => Answer | Promise<Answer>): Endpoint => ({
      path: this.runtime.options.health.path + suffix,
      exact: true,
      serve: async (call) => writeAnswer(call.res, await answer(call)),
    });
    return [
      probe('/live', () => OK),
      probe('/ready', () => this.ready()),
      probe('', (call) => this.summary(call)),
    ];
  }

  private async ready(): Promise<Answer> {
    const { phase } = this.runtime;
    if (phase !== 'ready') return plain(503, phase === 'starting' ? 'starting' : 'shutting_down');
    return anyDown(await this.dependencies()) ? plain(503, 'error') : OK;
  }

  /** In Terminus's format. Terminus itself is loaded only for the app's indicators: see `check`. */
  private async summary({ req }: EndpointCall): Promise<Answer> {
    const { runtime } = this;
    const detailed = bearsToken(req, runtime.options.admin.token);
    const details = merged([componentsOf(runtime, detailed, 'degraded'), await this.dependencies()]);
    const having = (...statuses: string[]) =>
      Object.entries(details).filter(([, { status }]) => statuses.includes(status));
    const failing = runtime.phase === 'stopping' ? 'shutting_down' : having('down').length > 0 && 'error';
    const status = failing || (having('degraded').length > 0 ? 'degraded' : 'ok');
    const [info, error] = [having('up', 'degraded'), having('down')].map(Object.fromEntries);
    return jsonAnswer(
      failing ? 503 : 200,
      JSON.stringify(detailed ? { status, info, error, details } : { status }),
    );
  }

  /** The last results while they are recent. A slow dependency delays only the first probe. */
  private dependencies(): Results | Promise<Results> {
    const { critical } = this.runtime.options.health;
    if (critical.length === 0) return {};
    const ageMs = monotonicClock() - this.checkedAt;
    if (this.checking === undefined && ageMs >= REUSE_MS) {
      this.checking = Promise.all(critical.map((indicator, index) => this.ask(indicator, index))).then(
        (each) => {
          this.checkedAt = monotonicClock();
          this.checking = undefined;
          return (this.latest = merged(each));
        },
      );
    }
    const { latest, checking } = this;
    if (checking === undefined || latest === undefined) return checking ?? latest!;
    return orAfter(checking, 20).then((results) => results ?? latest);
  }

  private async ask(indicator: Indicator, index: number): Promise<Results> {
    const down = (message: string) => ({ [`critical-${index + 1}`]: { status: 'down', message } });
    try {
      const results = await orAfter(this.check(indicator), DEPENDENCY_DEADLINE_MS);
      return results ?? down(`no answer within ${DEPENDENCY_DEADLINE_MS} ms`);
    } catch (error) {
      return down(messageOf(error));
    }
  }

  /** An app on Nest 11 that names no Terminus gets the ESM-only one, which its jest could not load. */
  private async check(indicator: Indicator): Promise<Results> {
    this.terminus ??= import('@nestjs/terminus').then(async ({ TerminusModule, HealthCheckService }) => {
      const module = await this.loader.load(() => TerminusModule.forRoot({ logger: false }), {
        logger: false,
      });
      return module.get(HealthCheckService, { strict: false });
    });
    try {
      return (await (await this.terminus).check([indicator as HealthIndicatorFunction])).details;
    } catch (error) {
      // Terminus throws its own result, and also passes on whatever the indicator threw.
      const failed =
        error instanceof HttpException ? (error.getResponse() as { details?: Results }) : undefined;
      if (failed?.details === undefined || !anyDown(failed.details)) throw error;
      return failed.details;
    }
  }
}
