import type { CallerView } from '#admin-api';
import { useState } from 'preact/hooks';
import { useDesk } from '../desk.js';
import { BanDialog, ResetDialog, type Caller } from '../dialogs/caller-dialogs.js';
import { amount, ends, span } from '../format.js';
import { dimensionsOf } from '../limits.js';
import { Badge, Card } from '../parts/card.js';
import { Field, Options, valuesOf } from '../parts/form.js';
import { Table } from '../parts/table.js';
import { usePoll } from '../use-poll.js';
import { UndoButton } from './overrides.js';

function Found({ asked }: { asked: Caller }) {
  const { api, state, version, show } = useDesk();

  const { data, error } = usePoll<CallerView>(api, '/callers/lookup', 2000, version, asked);
  if (error)
    return (
      <p class="form-error padded" role="alert">
        {error.message}
      </p>
    );
  if (!data) return null;
  return (
    <>
      <div class="row">
        <div class="inline">
          <bdi class="code">{data.label}</bdi>
          {data.allowed && <Badge tone="good">on an allow list</Badge>}
          {data.denied && !data.ban && <Badge tone="bad">on a deny list, or in a banned range</Badge>}
          {data.ban && <Badge tone="bad">banned, {ends(data.ban.expiresAt, state.at)}</Badge>}
        </div>
        <div class="actions">
          <button onClick={() => show(<ResetDialog {...data} />)}>Reset</button>
          {data.ban ? (
            <UndoButton override={data.ban} />
          ) : (
            <button onClick={() => show(<BanDialog {...data} />)}>Ban</button>
          )}
        </div>
      </div>
      <Table
        rows={data.budgets}
        keyOf={({ budget, rate }) => `${budget} ${rate}`}
        empty={'It has no budgets of its own.'}
        columns={[
          {
            label: 'Budget',
            cell: ({ budget }) => (
              <span class="code">{budget.replace(/\|[^|]*$/, '').replace(/^\*$/, 'all routes')}</span>
            ),
          },
          { label: 'Rate', cell: ({ rate }) => rate },
          {
            label: 'Left',
            kind: 'number',
            cell: ({ remaining, limit }) => `${amount(remaining)} of ${amount(limit)}`,
          },
          {
            label: 'Whole in',
            kind: 'number',
            cell: ({ resetAfterMs, lockedForMs }) =>
              lockedForMs > 0 ? (
                <Badge tone="bad">locked out for {span(lockedForMs)}</Badge>
              ) : resetAfterMs > 0 ? (
                span(resetAfterMs)
              ) : (
                '–'
              ),
          },
        ]}
      />
    </>
  );
}

export function CallerLookup() {
  const { state } = useDesk();
  const [asked, setAsked] = useState<Caller>();
  const submit = (event: Event) => {
    const { dimension = 'ip', caller = '' } = valuesOf(event);
    setAsked({ dimension, caller });
  };
  return (
    <Card title="Look up a caller" note="See what is left of its budgets, then reset or ban it.">
      <form class="toolbar" onSubmit={submit}>
        <Field label="Dimension">
          <select name="dimension">
            <Options values={[...new Set([...dimensionsOf(state), 'user'])]} />
          </select>
        </Field>
        <Field label="Address, range or key">
          <input name="caller" required autocomplete="off" autocapitalize="off" placeholder="203.0.113.9" />
        </Field>
        <button class="primary">Look up</button>
      </form>
      {asked && <Found key={`${asked.dimension} ${asked.caller}`} asked={asked} />}
    </Card>
  );
}
