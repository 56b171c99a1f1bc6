import type { LiveLimitView, RouteView } from '#admin-api';
import { useDesk } from '../desk.js';
import { LimitDialog } from '../dialogs/limit-dialog.js';
import { amount, latency, percent, RUNGS, total } from '../format.js';
import { causesOf, ratesOf } from '../limits.js';
import { Badge, Bar } from '../parts/card.js';
import { Table, type Column } from '../parts/table.js';

export function Limits({ route, limits }: { route?: string; limits: LiveLimitView[] }) {
  const { state } = useDesk();
  const overridden = (dimension: string) =>
    state.overrides.some(
      (one) => one.kind === 'limit' && !one.dormant && one.route === route && one.dimension === dimension,
    );
  if (limits.length === 0) return <span class="note">none</span>;
  return (
    <ul class="limits">
      {limits.map(({ headroom, ...limit }) => (
        <li key={limit.dimension} class="inline">
          <span class="dimension">{limit.dimension}</span>
          <span>{ratesOf(limit)}</span>
          {overridden(limit.dimension) && <Badge tone="accent">override</Badge>}
          {headroom !== undefined && (
            <span class="headroom note">
              <Bar share={headroom} tone={headroom < 0.1 ? 'bad' : headroom < 0.3 ? 'warn' : 'good'} />
              {percent(headroom)} headroom
            </span>
          )}
          {limit.hitsPerSecond > 0 && <Badge tone="bad">{amount(limit.hitsPerSecond)}/s over</Badge>}
        </li>
      ))}
    </ul>
  );
}

function Answers({ perSecond }: RouteView) {
  const all = total(perSecond);
  if (all === 0) return <span class="note">idle</span>;
  const rungs = RUNGS.filter((rung) => perSecond[rung] > 0);
  const largest = rungs.toSorted((a, b) => perSecond[b] - perSecond[a]);
  return (
    <div class="answers">
      <span class="bar" aria-hidden="true">
        {rungs.map((rung) => (
          <i key={rung} style={{ flex: `${perSecond[rung] / all}`, background: `var(--${rung})` }} />
        ))}
      </span>
      <p class="note">{largest.map((rung) => `${percent(perSecond[rung] / all)} ${rung}`).join(' · ')}</p>
    </div>
  );
}

export function RouteTable({
  routes,
  brief = false,
  empty,
}: {
  routes: RouteView[];
  brief?: boolean;
  empty: string;
}) {
  const { show } = useDesk();
  const name: Column<RouteView> = {
    label: 'Route',
    cell: (route) => {
      const causes = causesOf(route);
      const standing = [route.priority && `${route.priority} priority`, ...route.rungs].filter(Boolean);
      return (
        <>
          <span class="code">{route.id}</span>
          {!(brief && causes.length > 0) && <p class="note">{standing.join(' · ')}</p>}
          {causes.length > 0 && <p class="note cause">{causes.join(' · ')}</p>}
        </>
      );
    },
  };
  const rate: Column<RouteView> = {
    label: 'Req/s',
    kind: 'number',
    cell: ({ perSecond }) => amount(total(perSecond)),
  };
  const answers: Column<RouteView> = { label: 'Answers', cell: (route) => <Answers {...route} /> };
  const details: Column<RouteView>[] = [
    { label: 'p95', kind: 'number', cell: ({ p95Ms }) => latency(p95Ms) },
    { label: 'Limits', cell: ({ id, limits }) => <Limits route={id} limits={limits} /> },
    {
      label: 'Actions',
      kind: 'actions',
      cell: ({ id, priority, limits }) =>
        priority && (
          <button
            aria-label={`Override ${id}`}
            onClick={() => show(<LimitDialog route={id} priority={priority} limits={limits} />)}
          >
            Override
          </button>
        ),
    },
  ];
  return (
    <Table
      columns={[name, rate, answers, ...(brief ? [] : details)]}
      rows={routes}
      keyOf={({ id }) => id}
      empty={empty}
    />
  );
}
