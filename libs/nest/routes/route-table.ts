import { ConfigError, locate } from '../../core/config/config-error.js';
import type { PriorityName } from '../../core/events/event-map.js';
import { countsSlots, type Rule } from '../../core/limiter/rule.js';
import type { PolicyLayer } from '../../core/policy/layer.js';
import { CallerList } from '../callers/caller-list.js';
import type { Callers } from '../callers/callers.js';
import { budgetOf, entriesOf, MODULE_OWNER, overlay, readLimit, type Limit } from '../limits/limit.js';
import { NO_SLOTS, planOf, type Plan } from '../limits/plan.js';
import type { Lists } from '../limits/visit.js';
import type { Settings } from '../options.js';
import type { Route } from './route.js';

export interface LimitSummary {
  dimension: string;
  budget: string;
  /** Absent when a function chooses them. */
  rules: readonly Rule[] | undefined;
}

export interface RouteSummary {
  id: string;
  priority: PriorityName;
  rungs: string[];
  limits: LimitSummary[];
}

interface Resolved {
  moduleLimits: readonly Limit[];
  lists: Lists;
  plans: Map<Route, Plan>;
}

const summarize = (limit: Limit): LimitSummary => ({ budget: budgetOf(limit), ...limit });

/** `post /Orders/{id}/` and `POST /orders/:id` are one route. */
function spelling(text: string): string {
  const [verb = '', ...rest] = text.trim().toLowerCase().split(/\s+/);
  const path = rest.join(' ').replace(/\/(:\w+|\{\w+\})/g, '/:');
  return `${verb} /${path.replace(/^\/+|\/$/g, '')}`;
}

/** The app's routes, and the policy that is laid over them. */
export class RouteTable {
  all: readonly Route[] = [];
  lists: Lists;
  private current: readonly Limit[];
  private readonly codeLimits: readonly Limit[];
  private readonly byHandler = new Map<object, Map<object, Route>>();
  private readonly bySpelling = new Map<string, Route>();
  private readonly ownDimensions = new Set<string>();

  constructor(
    private readonly settings: Settings,
    private readonly callers: Callers,
    private readonly onChange: () => void,
  ) {
    this.codeLimits = locate('SpillwayModule', ['limits'], () =>
      entriesOf(settings.limits).map(([dimension, source]) =>
        readLimit({ dimension, owner: MODULE_OWNER, cost: 1 }, source, callers.knows(dimension)),
      ),
    );
    this.current = this.codeLimits;
    this.lists = { allow: new CallerList(), deny: new CallerList() };
  }

  /** Takes the routes, once. `globalPrefix` may be left out when a policy names one. */
  fill(routes: readonly Route[], globalPrefix: string): void {
    this.all = routes;
    const prefix = `/${globalPrefix.replace(/^\/|\/$/g, '')}/`;
    const names = routes.flatMap((route) => {
      const { verb, paths, controller, callback } = route.handler;
      this.byHandler.set(controller, (this.byHandler.get(controller) ?? new Map()).set(callback, route));
      return [route.id, ...paths.map((path) => `${verb} ${path}`)].map((text) => [text, route] as const);
    });
    for (const [text, route] of [
      ...names,
      ...names.map(([text, route]) => [text.replace(` ${prefix}`, ' /'), route] as const),
    ]) {
      if (!this.bySpelling.has(spelling(text))) this.bySpelling.set(spelling(text), route);
    }

    const limits = [...this.codeLimits, ...routes.flatMap((route) => route.limits)];
    for (const { dimension } of limits) this.ownDimensions.add(dimension);
    const queuedFor = new Set(
      routes.flatMap((route) => (route.defer ? route.limits.map(({ owner }) => owner) : [])),
    );
    for (const route of routes) {
      route.yieldsToBacklog =
        route.defer !== undefined || route.limits.some(({ owner }) => queuedFor.has(owner));
    }
    checkSharedBudgets(routes);
    locate('SpillwayModule', [], () => this.apply([]));
  }

  find(controller: object, callback: object): Route | undefined {
    return this.byHandler.get(controller)?.get(callback);
  }

  named(text: string): Route | undefined {
    return this.all.length > 0 ? this.bySpelling.get(spelling(text)) : undefined;
  }

  /** The id of the route that a person means by `text`. */
  idOf(text: string): string | undefined {
    return this.named(text)?.id;
  }

  isDimension(name: string): boolean {
    return this.callers.knows(name) || this.ownDimensions.has(name);
  }

  list(): RouteSummary[] {
    const own = ({ plan }: Route) =>
      plan.limits.map(({ limit }) => limit).filter(({ owner }) => owner !== MODULE_OWNER);
    return this.all
      .filter((route) => !route.skip)
      .map((route) => ({
        id: route.id,
        priority: route.plan.priority,
        rungs: route.rungs,
        limits: own(route).map(summarize),
      }));
  }

  moduleLimits(): LimitSummary[] {
    return this.current.map(summarize);
  }

  /** Throws the `ConfigError` that `apply` would, with a path into the layer, and changes nothing. */
  check(layers: readonly PolicyLayer[]): void {
    this.resolve(layers);
  }

  /** Lays `layers` over the code, in place of the last ones. Counts survive it. */
  apply(layers: readonly PolicyLayer[]): void {
    const { moduleLimits, lists, plans } = this.resolve(layers);
    this.current = moduleLimits;
    this.lists = lists;
    for (const [route, plan] of plans) route.plan = plan;
    this.onChange();
  }

  private resolve(layers: readonly PolicyLayer[]): Resolved {
    const knows = (dimension: string) => this.callers.knows(dimension);
    const drafts = new Map(
      this.all.map((route) => [route, { limits: route.limits, priority: route.priority }]),
    );
    let moduleLimits = this.codeLimits;
    for (const layer of layers) {
      moduleLimits = locate(undefined, ['limits'], () =>
        overlay(moduleLimits, layer.limits ?? {}, MODULE_OWNER, knows),
      );
      for (const [text, { limits = {}, priority }] of Object.entries(layer.routes ?? {})) {
        const route = this.named(text);
        if (route === undefined) throw new ConfigError(['routes', text], 'is not a route of this app');
        if (route.skip) throw new ConfigError(['routes', text], 'is exempt, by @SkipSpillway');
        const draft = drafts.get(route)!;
        const before = draft.limits;
        draft.priority = priority ?? draft.priority;
        draft.limits = locate(undefined, ['routes', text, 'limits'], () =>
          overlay(before, limits, route.id, knows),
        );
        const slots = draft.limits.find(({ rules }) => rules?.some(countsSlots));
        if (slots && !route.handler.takesSlots)
          throw new ConfigError(['routes', text, 'limits', slots.dimension], NO_SLOTS);
        // A budget with a name has one rule, whichever of its routes the layer names.
        for (const old of before.filter(
          (limit) => limit.owner !== route.id && !draft.limits.includes(limit),
        )) {
          const change = { [old.dimension]: limits[old.dimension]! };
          for (const other of drafts.values()) {
            if (other === draft || !other.limits.some((limit) => budgetOf(limit) === budgetOf(old))) continue;
            other.limits = locate(undefined, ['routes', text, 'limits'], () =>
              overlay(other.limits, change, old.owner, knows),
            );
          }
        }
      }
    }

    const lists = { allow: new CallerList(), deny: new CallerList() };
    for (const layer of [this.settings, ...layers]) {
      for (const kind of ['allow', 'deny'] as const) {
        locate(undefined, [kind], () => lists[kind].add(layer[kind] ?? {}, (name) => this.isDimension(name)));
      }
    }
    const plans = new Map<Route, Plan>();
    for (const [route, { limits, priority }] of drafts) {
      plans.set(
        route,
        planOf(route.skip || route.handler.verb === 'FIELD' ? [] : moduleLimits, limits, priority),
      );
    }
    return { moduleLimits, lists, plans };
  }
}

/** Rules that differ in algorithm or period keep separate counts, so under one name they would share nothing. */
function checkSharedBudgets(routes: readonly Route[]): void {
  const first = new Map<string, { route: Route; shape: string }>();
  for (const route of routes) {
    for (const limit of route.limits) {
      const shape = limit.rules
        ?.map(({ stateId }) => stateId)
        .toSorted()
        .join();
      if (shape === undefined) continue;
      const other = first.get(budgetOf(limit)) ?? { route, shape };
      first.set(budgetOf(limit), other);
      if (other.shape === shape) continue;
      const problem = `shares the name '${limit.owner}' with ${other.route.id}, so it needs the same algorithms and periods`;
      throw new ConfigError(['@RateLimit', limit.dimension], problem, route.where);
    }
  }
}
