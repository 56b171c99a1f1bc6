import { z } from 'zod';
import type { RouteLoad } from '../../core/admission/admission.js';
import { cachePolicyFields } from '../../core/cache/cache-policy.js';
import { ConfigError, locate, parseConfig } from '../../core/config/config-error.js';
import { callback, duration, name } from '../../core/config/fields.js';
import { PRIORITIES, type PriorityName } from '../../core/events/event-map.js';
import type { Callers } from '../callers/callers.js';
import { isExempt, marksOf, type CacheFallbackOptions, type Marks } from '../decorators/marks.js';
import { entriesOf, readLimit, type Limit } from '../limits/limit.js';
import { planOf, type Plan } from '../limits/plan.js';
import type { FromRequest } from '../options.js';
import type { Handler } from './discovery.js';

const rateLimitSchema = z.strictObject({
  name: name.optional(),
  cost: z
    .union([z.number().min(0), callback<FromRequest<number>>()], 'must be 0 or more, or a function')
    .default(1),
});

const cacheSchema = z.strictObject({
  ...cachePolicyFields,
  scope: z.string("is required: 'public', 'user' or a dimension"),
  vary: z
    .array(z.string().regex(/^[\w-]+$/, 'must be a header name'))
    .default([])
    .transform((names) => [...new Set(['accept-language', ...names.map((header) => header.toLowerCase())])]),
  tags: z.custom<CacheFallbackOptions['tags']>().optional(),
});

const degradeSchema = z.strictObject({
  feature: name,
  handler: z.string('must name a method of the controller'),
});
const deferSchema = z.strictObject({
  maxWait: duration.prefault('10min'),
  idempotent: z.boolean().default(false),
});

export type CacheRung = z.output<typeof cacheSchema>;
export type DeferRung = z.output<typeof deferSchema>;

/** One handler, with what its decorators say checked. A method's decorators beat its class's. */
export class Route {
  readonly id: string;
  readonly skip: boolean;
  readonly priority: PriorityName;
  readonly limits: readonly Limit[];
  readonly cache: CacheRung | undefined;
  readonly degrade: z.output<typeof degradeSchema> | undefined;
  readonly defer: DeferRung | undefined;
  readonly hasRung: boolean;
  /** The code's limits and priority with the current policy laid over them. */
  plan: Plan;
  /** Deferred requests may be waiting for its budgets. */
  yieldsToBacklog = false;
  /** The gate cannot be sure from a path that a request is for this route. */
  ambiguous = false;

  constructor(
    readonly handler: Handler,
    readonly load: RouteLoad,
    private readonly callers: Callers,
    probePaths: readonly string[],
  ) {
    const own = marksOf(handler.callback);
    const inherited = marksOf(handler.controller);
    const read = <Schema extends z.ZodType>(decorator: string, schema: Schema, value: unknown) =>
      locate(this.where, [decorator], () => parseConfig(schema, value));

    this.id = handler.id;
    // The app's own probe stands in for ours, and is as free of limits unless it asks for some.
    const isProbe = handler.paths.some((path) => probePaths.includes(path)) && !own.rateLimits;
    this.skip = isProbe || isExempt(own, inherited);
    const marks = this.skip ? {} : { ...this.applicable(inherited), ...own };
    this.priority = read('@Priority', z.enum(PRIORITIES).default('normal'), marks.priority);
    this.limits = this.skip
      ? []
      : this.readLimits([...(inherited.rateLimits ?? []), ...(own.rateLimits ?? [])]);
    this.cache = read('@CacheFallback', cacheSchema.optional(), marks.cache);
    this.degrade = read('@Degrade', degradeSchema.optional(), marks.degrade);
    this.defer = read('@Defer', deferSchema.optional(), marks.defer);
    this.checkRungs();
    this.hasRung = handler.protected && this.rungs.length > 0;
    this.plan = planOf([], this.limits, this.priority);
  }

  /** Names the route in errors. */
  get where(): string {
    return `${this.handler.id} (${this.handler.controller.name}.${this.handler.methodName})`;
  }

  get rungs(): string[] {
    return [this.cache && 'cache', this.degrade && 'lite', this.defer && 'defer'].filter(
      (rung) => rung !== undefined,
    );
  }

  /** A rung on a class is for those of its routes that it can work on. */
  private applicable({ cache, degrade, defer, ...rest }: Marks): Marks {
    const { transport, streams, verb, methodName } = this.handler;
    if (transport !== 'http') return { ...rest, cache, degrade, defer };
    if (streams) return rest;
    return {
      ...rest,
      cache: verb === 'GET' ? cache : undefined,
      degrade: degrade?.handler === methodName ? undefined : degrade,
      defer,
    };
  }

  private readLimits(rateLimits: NonNullable<Marks['rateLimits']>): Limit[] {
    const limits = new Map<string, Limit>();
    locate(this.where, ['@RateLimit'], () => {
      for (const { limits: given, ...options } of rateLimits) {
        const { name: shared, cost } = parseConfig(rateLimitSchema, options);
        for (const [dimension, source] of entriesOf(given)) {
          const place = { dimension, owner: shared ?? this.id, cost };
          limits.set(dimension, readLimit(place, source, this.callers.knows(dimension)));
        }
      }
    });
    return [...limits.values()];
  }

  private checkRungs(): void {
    const { transport, streams, verb, controller, methodName } = this.handler;
    const fail = (path: string[], problem: string) => new ConfigError(path, problem, this.where);
    const decorator = this.cache ? '@CacheFallback' : this.degrade ? '@Degrade' : this.defer && '@Defer';
    if (decorator && transport !== 'http') throw fail([decorator], 'works only on HTTP routes');
    if (decorator && streams) throw fail([decorator], 'cannot work on a stream');
    if (this.cache && verb !== 'GET' && verb !== 'ALL')
      throw fail(['@CacheFallback'], 'works only on GET routes');
    const scope = this.cache?.scope ?? 'public';
    if (scope !== 'public' && (scope === 'total' || !this.callers.knows(scope))) {
      throw fail(['@CacheFallback', 'scope'], "must be 'public', 'user' or one of the module's dimensions");
    }
    const lite = this.degrade?.handler;
    if (lite !== undefined && (lite === methodName || typeof controller.prototype[lite] !== 'function')) {
      throw fail(['@Degrade', 'handler'], `'${lite}' is not another method of ${controller.name}`);
    }
  }
}
