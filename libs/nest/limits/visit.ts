import type { ExecutionContext } from '@nestjs/common';
import { ConfigError, locate } from '../../core/config/config-error.js';
import { assertCost } from '../../core/limiter/check.js';
import { MeterCache } from '../../core/limiter/meter-cache.js';
import { hiddenKey } from '../../core/limiter/stored-key.js';
import { BY_ADDRESS } from '../callers/caller-key.js';
import type { CallerList } from '../callers/caller-list.js';
import type { CallerRequest, Callers } from '../callers/callers.js';
import type { FromRequest, RouteRules } from '../options.js';
import { checkKeys, splitKeys, type Limit } from './limit.js';
import type { Plan, PlannedLimit, RouteCheck, RouteMeter } from './plan.js';

export interface Lists {
  readonly allow: CallerList;
  readonly deny: CallerList;
}

/** The caller's value that a `deny` list has. */
export interface Listing {
  readonly dimension: string;
  readonly key: string;
  readonly text: string;
}

/** What one step has to charge, unless the caller is denied. */
export type Due = RouteCheck[] | Listing;

type OwnKey = FromRequest<unknown> | undefined;

/**
 * Works out what one request owes, on any transport. Before the app's guards that is `ip` and the rules
 * whose own key has a value; after them, all the rest.
 */
export class Visit {
  private address: string | undefined;
  private exempt = false;
  private later: (PlannedLimit | { meter: RouteMeter; key: OwnKey; paid: number })[] | undefined;
  private lastCost: { of: FromRequest<number>; value: number } | undefined;

  constructor(
    private readonly callers: Callers,
    private readonly lists: Lists,
    readonly routeId: string,
    readonly plan: Plan,
    readonly req: CallerRequest,
    readonly context: ExecutionContext,
  ) {}

  get addressKey(): string {
    return (this.address ??= this.callers.addressOf(this.req));
  }

  valueOf(dimension: string): string | undefined {
    return dimension === 'ip' ? this.addressKey : this.callers.valueOf(dimension, this.req, this.context);
  }

  beforeGuards(): Due {
    const listing = this.screenAddress();
    if (listing) return listing;
    const checks: RouteCheck[] = [];
    for (const planned of this.plan.limits) this.collect(planned, checks, false);
    return this.screen(checks, false);
  }

  /** Throws if a rule or cost function fails, since that must not mean "unlimited". */
  afterGuards(): Due {
    const checks: RouteCheck[] = [];
    for (const item of this.later ?? []) {
      if ('meter' in item) this.add(item.meter, item.key, checks, true, item.paid);
      else this.collect(item, checks, true);
    }
    return this.screen(checks, true);
  }

  /** Both steps as one, where the app has no guards to run between them. */
  atOnce(): Due {
    const listing = this.screenAddress();
    if (listing) return listing;
    const checks: RouteCheck[] = [];
    for (const planned of this.plan.limits) this.collect(planned, checks, true);
    return this.screen(checks, true);
  }

  private collect(planned: PlannedLimit, checks: RouteCheck[], final: boolean): void {
    let { meters } = planned;
    let { keys } = planned.limit;
    if (meters instanceof MeterCache) {
      const { dimension } = planned.limit;
      const chosen =
        final || dimension === 'ip' || !this.callers.knows(dimension)
          ? this.choose(planned.limit, meters, final)
          : undefined;
      if (chosen === undefined) return void (this.later ??= []).push(planned);
      ({ meters, keys } = chosen);
    }
    for (let index = 0; index < meters.length; index++)
      this.add(meters[index]!, keys[index], checks, final, 0);
  }

  private choose({ source, dimension }: Limit, cache: MeterCache<RouteMeter>, final: boolean) {
    try {
      const returned = (source as FromRequest<RouteRules | undefined>)(this.req, this.context);
      return locate(this.routeId, [dimension], () => {
        if (returned === undefined || returned === null)
          throw new ConfigError([], 'its function returned no rule');
        const { rules, keys } = splitKeys(returned);
        checkKeys(keys, dimension, this.callers.knows(dimension));
        return { meters: cache.get(rules), keys };
      });
    } catch (error) {
      if (final) throw error;
      return undefined;
    }
  }

  private add(meter: RouteMeter, ownKey: OwnKey, checks: RouteCheck[], final: boolean, paid: number): void {
    const { dimension } = meter.limit;
    let text: string | undefined;
    if (ownKey) text = this.callers.read(ownKey, dimension, this.req, this.context, final);
    else if (dimension === 'total') text = final ? '' : undefined;
    else if (final || dimension === 'ip') text = this.valueOf(dimension);
    if (text === undefined && !final) return void (this.later ??= []).push({ meter, key: ownKey, paid });

    let cost = this.costOf(meter.limit, final);
    if (cost === undefined) {
      // The cost needs what the guards will add. The attempt counts now, and the rest is due after them.
      cost = 1;
      (this.later ??= []).push({ meter, key: ownKey, paid: 1 });
    }
    if (paid > 0 && cost <= paid) return;
    checks.push({
      meter,
      key: this.keyOf(dimension, text, ownKey),
      cost: cost - paid,
      text: text ?? this.addressKey,
    });
  }

  /** Any value but an address may be a secret, so only its digest is stored. */
  private keyOf(dimension: string, text: string | undefined, ownKey: OwnKey): string {
    if (dimension === 'total') return '';
    if (dimension !== 'ip') return text === undefined ? BY_ADDRESS + this.addressKey : hiddenKey(text);
    return (ownKey && this.callers.addresses.keyOf(text)) || this.addressKey;
  }

  private costOf({ cost }: Limit, final: boolean): number | undefined {
    if (typeof cost === 'number') return cost;
    if (this.lastCost?.of === cost) return this.lastCost.value;
    try {
      const value = cost(this.req, this.context);
      assertCost(value);
      this.lastCost = { of: cost, value };
      return value;
    } catch (error) {
      if (final) throw error;
      return undefined;
    }
  }

  private screenAddress(): Listing | undefined {
    const { allow, deny } = this.lists;
    if (allow.empty && deny.empty) return undefined;
    const { ip, socket } = this.req;
    const address = (this.callers.addresses.keyOf(ip) ? ip : socket?.remoteAddress) ?? '';
    this.exempt = allow.hasAddress(address);
    return deny.hasAddress(address)
      ? { dimension: 'ip', key: this.addressKey, text: this.addressKey }
      : undefined;
  }

  private screen(checks: RouteCheck[], final: boolean): Due {
    const { allow, deny } = this.lists;
    if (deny.keys.size > 0) {
      const check = checks.find((one) => listed(deny, one));
      if (check) return { dimension: check.meter.limit.dimension, key: check.key, text: check.text };
      const listing = final && this.listingIn(deny);
      if (listing) return listing;
    }
    if (this.exempt || (final && allow.keys.size > 0 && this.listingIn(allow))) return [];
    // A rule's own key comes from the request, unchecked, so it lifts that rule alone.
    return allow.keys.size > 0 ? checks.filter((check) => !listed(allow, check)) : checks;
  }

  private listingIn(list: CallerList): Listing | undefined {
    for (const dimension of list.keys.keys()) {
      const text = this.valueOf(dimension);
      if (text === undefined) continue;
      const key = hiddenKey(text);
      if (list.hasKey(dimension, key)) return { dimension, key, text };
    }
    return undefined;
  }
}

function listed(list: CallerList, { meter, key }: RouteCheck): boolean {
  return list.hasKey(meter.limit.dimension, key);
}
