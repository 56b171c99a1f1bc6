import type { OverrideView } from '#admin-api';
import { useState } from 'preact/hooks';
import { useDesk } from '../desk.js';
import { ChangeDialog } from '../dialogs/change-dialog.js';
import { ends, plural } from '../format.js';
import { Badge, Card, Empty } from '../parts/card.js';

const FIRST_SHOWN = 25;

export function UndoButton({ override: { id, summary } }: { override: OverrideView }) {
  const { api, show } = useDesk();
  const undo = () => api('DELETE', `/overrides/${encodeURIComponent(id)}`).then(() => `Undone: ${summary}`);
  const dialog = <ChangeDialog title="Undo an override" about={summary} confirm="Undo" submit={undo} />;
  return (
    <button aria-label={`Undo: ${summary}`} onClick={() => show(dialog)}>
      Undo
    </button>
  );
}

export function Overrides() {
  const { state } = useDesk();
  const [all, setAll] = useState(false);
  const hidden = all ? 0 : state.overrides.length - FIRST_SHOWN;
  return (
    <Card
      title="Overrides in force"
      action={hidden > 0 && <button onClick={() => setAll(true)}>Show {plural(hidden, 'older one')}</button>}
    >
      {state.overrides.length === 0 && <Empty>None. The policy file and the code apply as written.</Empty>}
      <ul>
        {state.overrides.slice(0, all ? undefined : FIRST_SHOWN).map((override) => (
          <li key={override.id} class="row">
            <div>
              <div class="inline">
                <bdi>{override.summary}</bdi>
                {override.dormant && <Badge tone="warn">not enforced</Badge>}
              </div>
              <p class="note">
                {[override.by, ends(override.expiresAt, state.at), override.reason, override.dormant]
                  .filter(Boolean)
                  .join(' · ')}
              </p>
            </div>
            <UndoButton override={override} />
          </li>
        ))}
      </ul>
    </Card>
  );
}
