import type { AffectedCallerView } from '#admin-api';
import { useDesk } from '../desk.js';
import { BanDialog, ResetDialog } from '../dialogs/caller-dialogs.js';
import { amount, span } from '../format.js';
import { Badge, Card } from '../parts/card.js';
import { Table, type Column } from '../parts/table.js';

const BRIEF_ROWS = 5;

export function AffectedCallers({ brief = false }) {
  const { state, show } = useDesk();
  const who: Column<AffectedCallerView> = {
    label: 'Caller',
    cell: (caller) => (
      <>
        <div class="inline">
          <span class="code">
            <span class="dimension">{caller.dimension}</span> <bdi>{caller.label}</bdi>
          </span>
          {caller.denied && <Badge tone="bad">banned</Badge>}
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
          on {caller.route}
          {caller.dimension !== 'ip' && caller.address && `, last from ${caller.address}`}
        </p>
      </>
    ),
  };
  const limited: Column<AffectedCallerView> = {
    label: 'Limited',
    kind: 'number',
    cell: ({ hits }) => amount(hits),
  };
  const early: Column<AffectedCallerView> = {
    label: 'Early retries',
    kind: 'number',
    cell: ({ earlyRetries }) => amount(earlyRetries),
  };
  const last: Column<AffectedCallerView> = {
    label: 'Last',
    kind: 'number',
    cell: ({ lastAt }) => (state.at - lastAt < 3000 ? 'now' : `${span(state.at - lastAt)} ago`),
  };
  const actions: Column<AffectedCallerView> = {
    label: 'Actions',
    kind: 'actions',
    cell: (caller) => (
      <>
        {!brief && (
          <button aria-label={`Reset ${caller.label}`} onClick={() => show(<ResetDialog {...caller} />)}>
            Reset
          </button>
        )}
        {!caller.denied && (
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
          : 'Ranked by recent limit hits and denials across the fleet. A caller is dropped after five quiet minutes.'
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
