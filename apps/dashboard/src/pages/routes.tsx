import type { RouteView } from '#admin-api';
import { useState } from 'preact/hooks';
import { useDesk } from '../desk.js';
import { LimitDialog } from '../dialogs/limit-dialog.js';
import { total } from '../format.js';
import { Overrides } from '../panels/overrides.js';
import { Limits, RouteTable } from '../panels/route-table.js';
import { Card } from '../parts/card.js';

const pathFirst = ({ id }: RouteView) => id.split(' ').reverse().join(' ');

export function Routes() {
  const { state, show } = useDesk();
  const [filter, setFilter] = useState('');
  const routes = state.routes
    .filter(({ id }) => id.toLowerCase().includes(filter.trim().toLowerCase()))
    .sort((a, b) => total(b.perSecond) - total(a.perSecond) || pathFirst(a).localeCompare(pathFirst(b)));
  return (
    <>
      <Card
        title="Across all routes"
        action={
          <button
            aria-label="Override all routes"
            onClick={() => show(<LimitDialog limits={state.limits} />)}
          >
            Override
          </button>
        }
      >
        <div class="padded">
          <Limits limits={state.limits} />
        </div>
      </Card>
      <Card
        title="Each route"
        note="Busiest first, over the last five seconds"
        action={
          <input
            type="search"
            aria-label="Filter routes"
            placeholder="Filter routes"
            onInput={(event) => setFilter(event.currentTarget.value)}
          />
        }
      >
        <RouteTable routes={routes} empty="No route matches." />
      </Card>
      <Overrides unlessEmpty />
    </>
  );
}
