import { RUNGS } from '../../../core/events/event-map.js';
import { LATENCY_BOUNDS_MS, type Tally } from '../../../core/insight/tally.js';
import type { Family, Sample } from './family.js';

const LATENCY = 'request_latency_seconds';

function* answers(tally: Tally): Iterable<Sample> {
  for (const [endpoint, route] of tally.routes) {
    for (const [status, byRung] of route.answers) {
      for (const [index, rung] of RUNGS.entries()) {
        if (byRung[index]) yield { labels: { endpoint, status, rung }, value: byRung[index] };
      }
    }
  }
}

function* hits(tally: Tally, kind: 'enforced' | 'shadow'): Iterable<Sample> {
  for (const [endpoint, route] of tally.routes) {
    for (const [dimension, counts] of route.hits) {
      if (kind === 'shadow' && counts.shadow === 0) continue;
      yield { labels: { endpoint, limit_type: dimension }, value: counts[kind] };
    }
  }
}

function* latency(tally: Tally): Iterable<Sample> {
  for (const [endpoint, route] of tally.routes) {
    if (!route.latencyBuckets.some(Boolean)) continue;
    let count = 0;
    for (const [index, inBucket] of route.latencyBuckets.entries()) {
      const boundMs = LATENCY_BOUNDS_MS[index];
      const le = boundMs === undefined ? '+Inf' : boundMs / 1000;
      count += inBucket;
      yield { metricName: `${LATENCY}_bucket`, labels: { le, endpoint }, value: count };
    }
    yield { metricName: `${LATENCY}_sum`, labels: { endpoint }, value: route.latencySumMs / 1000 };
    yield { metricName: `${LATENCY}_count`, labels: { endpoint }, value: count };
  }
}

/** The metrics about requests. Their labels are route patterns and dimension names, never paths or callers. */
export function trafficFamilies(tally: Tally): Family[] {
  return [
    {
      name: 'requests_total',
      type: 'counter',
      help: 'Requests answered, by route, status and rung.',
      read: () => answers(tally),
    },
    {
      name: 'rate_limit_hits_total',
      type: 'counter',
      help: 'Requests that a limit did not admit, by route and dimension.',
      read: () => hits(tally, 'enforced'),
    },
    {
      name: 'spillway_shadow_hits_total',
      type: 'counter',
      help: 'Requests that a shadow rule would not have admitted, by route and dimension.',
      read: () => hits(tally, 'shadow'),
    },
    {
      name: LATENCY,
      type: 'histogram',
      help: 'Time from arrival to the end of the answer, without refusals and streams.',
      read: () => latency(tally),
    },
  ];
}
