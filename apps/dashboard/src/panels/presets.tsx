import { useDesk } from '../desk.js';
import { ChangeDialog } from '../dialogs/change-dialog.js';
import { Badge, Card, Empty } from '../parts/card.js';

/** A part of the policy on one line, much as YAML would write it. */
function inWords(part: unknown, nested = false): string {
  if (Array.isArray(part)) return part.map((item) => inWords(item, true)).join(', ');
  if (typeof part !== 'object' || part === null) return String(part);
  const pairs = Object.entries(part).map(([key, value]) => `${key}: ${inWords(value, true)}`);
  return nested ? `{ ${pairs.join(', ')} }` : pairs.join(' · ');
}

export function Presets() {
  const { api, state, show } = useDesk();
  const ask = ({ name, active, changes }: (typeof state.presets)[number]) =>
    show(
      <ChangeDialog
        title={`${active ? 'Lift' : 'Apply'} ${name}`}
        about={
          active
            ? 'An alert that still fires will apply it again with its next notification.'
            : inWords(changes)
        }
        confirm={active ? 'Lift' : 'Apply'}
        lasting={!active}
        submit={(terms) =>
          api(active ? 'DELETE' : 'PUT', `/presets/${name}`, terms).then(
            () => `${active ? 'Lifted' : 'Applied'} ${name}`,
          )
        }
      />,
    );
  return (
    <Card title="Presets" note={state.file && `From ${state.file.path}`}>
      {state.presets.length === 0 && <Empty>None. Name some under presets in the policy file.</Empty>}
      <ul>
        {state.presets.map((preset) => (
          <li key={preset.name} class="row">
            <div>
              <div class="inline">
                <span class="code">{preset.name}</span>
                {preset.active && <Badge tone="accent">active</Badge>}
              </div>
              <p class="note">{inWords(preset.changes)}</p>
            </div>
            <button
              aria-label={`${preset.active ? 'Lift' : 'Apply'} ${preset.name}`}
              onClick={() => ask(preset)}
            >
              {preset.active ? 'Lift' : 'Apply'}
            </button>
          </li>
        ))}
      </ul>
    </Card>
  );
}
