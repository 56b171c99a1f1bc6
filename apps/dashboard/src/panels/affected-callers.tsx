import type { FleetCaller } from '#admin-api';
import { useDesk } from '../desk.js';
import { BanDialog, ResetDialog } from '../dialogs/caller-dialogs.js';
import { amount, span } from '../format.js';
import { Badge, Card } from '../parts/card.js';
import { Table, type Column } from '../parts/table.js';

const BRIEF_ROWS = 5;

export function AffectedCallers({ brief = false }) {
  const { state, show } = useDesk();
  const isBanned = ({ dimension, caller }: FleetCaller) =>
    state.overrides.some(
      (one) => one.kind === 'ban' && !one.dormant && one.dimension === dimension && one.caller === caller,
    );
  const who: Column<FleetCaller> = {
    label: 'Caller',
    cell: (caller) => (
      <>
        <div class="inline">
          <bdi class="code">{caller.label}</bdi>
          {isBanned(caller) && <Badge tone="bad">banned</Badge>}
          {caller.retriesEarly && (
            <Badge
              tone="warn"
              title={`${amount(caller.earlyRetries)} requests came before their Retry-After`}
            >
              retries early
            </Badge>
          )}
        </div>
        <p class="note">
          {caller.dimension} on {caller.route}
        </p>
      </>
    ),
  };
  const limited: Column<FleetCaller> = { label: 'Limited', kind: 'number', cell: ({ hits }) => amount(hits) };
  const early: Column<FleetCaller> = {
    label: 'Early retries',
    kind: 'number',
    cell: ({ earlyRetries }) => amount(earlyRetries),
  };
  const last: Column<FleetCaller> = {
    label: 'Last',
    kind: 'number',
    cell: ({ lastAt }) => (state.at - lastAt < 3000 ? 'now' : `${span(state.at - lastAt)} ago`),
  };
  const actions: Column<FleetCaller> = {
    label: 'Actions',
    kind: 'actions',
    cell: (caller) => (
      <>
        {!brief && (
          <button aria-label={`Reset ${caller.label}`} onClick={() => show(<ResetDialog {...caller} />)}>
            Reset
          </button>
        )}
        {!isBanned(caller) && (
          <button aria-label={`Ban ${caller.label}`} onClick={() => show(<BanDialog {...caller} />)}>
            Ban
          </button>
        )}
      </>
    ),
  };
  return (
    <Card
      title="Most affected callers"
      note={
        brief
          ? undefined
          : 'Ranked by recent limit hits across the fleet. A caller is dropped after five quiet minutes.'
      }
      action={brief && <a href="#callers">All callers</a>}
    >
      <Table
        columns={brief ? [who, limited, last, actions] : [who, limited, early, last, actions]}
        rows={brief ? state.callers.slice(0, BRIEF_ROWS) : state.callers}
        keyOf={({ dimension, caller }) => `${dimension} ${caller}`}
        empty="No caller has met a limit in the last five minutes."
      />
    </Card>
  );
}
