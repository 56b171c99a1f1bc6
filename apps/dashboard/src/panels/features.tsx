import type { FeatureView } from '#admin-api';
import { useDesk } from '../desk.js';
import { ChangeDialog } from '../dialogs/change-dialog.js';
import { ends, signalValue } from '../format.js';
import { Badge, Card, Empty } from '../parts/card.js';

const CHOICES = [
  { state: 'auto', label: 'Auto', about: 'It will follow its signals and the policy again.' },
  {
    state: 'degraded',
    label: 'Degrade',
    about: 'Every instance will give its lighter answer, whatever the signals say.',
  },
  {
    state: 'restored',
    label: 'Restore',
    about: 'Every instance will serve it in full, whatever the signals say.',
  },
] as const;

function noteOn({ override, cause, degradeAbove, restoreBelow }: FeatureView, now: number): string {
  if (override) return `Set by an operator, ${ends(override.expiresAt, now)}`;
  if (cause === 'policy') return 'Degraded by a preset or the policy file';
  const [above, below] = [degradeAbove, restoreBelow].map((thresholds) =>
    Object.entries(thresholds ?? {}).map(([signal, value]) => `${signal} ${signalValue(signal, value)}`),
  );
  const returns = below?.length ? `; returns below ${below.join(' and ')}` : '';
  if (cause) return `Degraded by ${cause}${returns}`;
  return above?.length ? `Degrades above ${above.join(' or ')}${returns}` : 'Follows the level';
}

function Feature({ feature }: { feature: FeatureView }) {
  const { api, state, show } = useDesk();
  const { name, override, degradedOn } = feature;
  const reporting = state.instances.filter(({ silent }) => !silent).length;
  const chosen = override ? (override.degraded ? 'degraded' : 'restored') : 'auto';
  const ask = ({ state: next, label, about }: (typeof CHOICES)[number]) =>
    show(
      <ChangeDialog
        title={next === 'auto' ? `Set ${name} to auto` : `${label} ${name}`}
        about={about}
        confirm="Apply"
        lasting={next !== 'auto'}
        submit={(terms) =>
          api('PUT', `/features/${name}`, { state: next, ...terms }).then(() => `Set ${name} to ${next}`)
        }
      />,
    );
  return (
    <li class="row">
      <div>
        <div class="inline">
          <span class="code">{name}</span>
          <Badge tone={degradedOn > 0 ? 'warn' : 'good'}>
            {degradedOn === 0
              ? 'in full'
              : degradedOn < reporting
                ? `degraded on ${degradedOn} of ${reporting}`
                : 'degraded'}
          </Badge>
        </div>
        <p class="note">{noteOn(feature, state.at)}</p>
      </div>
      <div class="segments" role="group" aria-label={name}>
        {CHOICES.map((choice) => (
          <button key={choice.state} aria-pressed={choice.state === chosen} onClick={() => ask(choice)}>
            {choice.label}
          </button>
        ))}
      </div>
    </li>
  );
}

export function Features() {
  const { state } = useDesk();
  return (
    <Card title="Features">
      {state.features.length === 0 && (
        <Empty>None. A @Degrade route or the features option declares one.</Empty>
      )}
      <ul>
        {state.features.map((feature) => (
          <Feature key={feature.name} feature={feature} />
        ))}
      </ul>
    </Card>
  );
}
