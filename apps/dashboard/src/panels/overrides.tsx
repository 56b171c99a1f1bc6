import type { OverrideView } from '#admin-api';
import type { ComponentChildren } from 'preact';
import { useDesk } from '../desk.js';
import { ChangeDialog } from '../dialogs/change-dialog.js';
import { ends, plural } from '../format.js';
import { Badge, Card, Empty } from '../parts/card.js';

function Undo({ summary, send }: { summary: string; send: () => Promise<unknown> }) {
  const { show } = useDesk();
  const undo = () => send().then(() => `Undone: ${summary}`);
  const dialog = <ChangeDialog title="Undo an override" about={summary} confirm="Undo" submit={undo} />;
  return (
    <button aria-label={`Undo: ${summary}`} onClick={() => show(dialog)}>
      Undo
    </button>
  );
}

export function UndoButton({ override: { id, summary } }: { override: OverrideView }) {
  const { api } = useDesk();
  return <Undo summary={summary} send={() => api('DELETE', `/overrides/${encodeURIComponent(id)}`)} />;
}

function Row({
  summary,
  notes,
  dormant,
  children,
}: {
  summary: string;
  notes: (string | undefined)[];
  dormant?: string;
  children: ComponentChildren;
}) {
  return (
    <li class="row">
      <div>
        <div class="inline">
          <bdi>{summary}</bdi>
          {dormant && <Badge tone="warn">not enforced</Badge>}
        </div>
        <p class="note">{[...notes, dormant].filter(Boolean).join(' · ')}</p>
      </div>
      {children}
    </li>
  );
}

/** All that operators and alerts have changed, and that can be undone. */
export function Overrides({ unlessEmpty = false }) {
  const { api, state } = useDesk();
  const switches = state.features.flatMap(({ name, override }) =>
    override
      ? {
          summary: `Keep feature ${name} ${override.degraded ? 'degraded' : 'restored'}`,
          expiresAt: override.expiresAt,
          send: () => api('PUT', `/features/${name}`, { state: 'auto' }),
        }
      : [],
  );
  if (state.queue?.paused)
    switches.push({
      summary: 'Pause the queue',
      expiresAt: undefined,
      send: () => api('POST', '/queue/resume'),
    });
  const none = switches.length + state.overrides.length === 0;
  if (none && unlessEmpty) return null;
  return (
    <Card title="Overrides in force">
      {none && <Empty>None. The policy file and the code apply as written.</Empty>}
      <ul class="scrolling">
        {switches.map(({ summary, expiresAt, send }) => (
          <Row key={summary} summary={summary} notes={[ends(expiresAt, state.at)]}>
            <Undo summary={summary} send={send} />
          </Row>
        ))}
        {state.overrides.map((override) => (
          <Row
            key={override.id}
            {...override}
            notes={[override.by, ends(override.expiresAt, state.at), override.reason]}
          >
            <UndoButton override={override} />
          </Row>
        ))}
      </ul>
      {state.overridesLeftOut > 0 && (
        <Empty>And {plural(state.overridesLeftOut, 'older one')}. Look up a caller to undo its ban.</Empty>
      )}
    </Card>
  );
}
