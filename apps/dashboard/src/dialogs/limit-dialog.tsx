import type { LimitView, PriorityName } from '#admin-api';
import { useState } from 'preact/hooks';
import { useDesk } from '../desk.js';
import { Field, Options, type Values } from '../parts/form.js';
import { dimensionsOf, ratesOf } from '../limits.js';
import { ChangeDialog } from './change-dialog.js';

const PRIORITIES: PriorityName[] = ['critical', 'high', 'normal', 'low'];

interface Props {
  /** Absent for the limits across all routes. */
  route?: string;
  priority?: PriorityName;
  limits: LimitView[];
}

export function LimitDialog({ route, priority, limits }: Props) {
  const { api, state } = useDesk();
  const [dimension, setDimension] = useState(limits[0]?.dimension ?? 'ip');
  const [chosenPriority, setPriority] = useState<string | undefined>(priority);
  const current = limits.find((limit) => limit.dimension === dimension);
  const currentRates = current?.rules?.map(({ rate }) => rate).join(', ') ?? '';
  const dimensions = [
    ...new Set([...limits.map((limit) => limit.dimension), 'ip', 'user', 'total', ...dimensionsOf(state)]),
  ];
  const submit = async ({ rate, for: lasts, reason }: Values) => {
    // A comma inside a number is left for the service to explain.
    const rates = rate ? rate.split(/(?<!\d)\s*,\s*/) : [];
    await api('POST', '/overrides', {
      route,
      limits:
        rate && (rate !== currentRates || chosenPriority === priority)
          ? { [dimension]: rates.length === 1 ? rate : rates }
          : undefined,
      priority: chosenPriority === priority ? undefined : chosenPriority,
      for: lasts,
      reason,
    });
    return `Overrode ${route ?? 'all routes'}`;
  };
  return (
    <ChangeDialog
      title={`Override ${route ?? 'all routes'}`}
      about="This beats the policy file and the code, on every instance."
      confirm="Apply"
      lasting
      submit={submit}
    >
      <div class="field-row">
        <Field label="Dimension" hint={`Now: ${current ? ratesOf(current) : 'no limit'}`}>
          <select value={dimension} onChange={(event) => setDimension(event.currentTarget.value)}>
            <Options values={dimensions} />
          </select>
        </Field>
        <Field
          label="Rate"
          hint="Replaces all of its rules. Write 100/min, several rates with commas between, or off."
        >
          <input
            key={dimension}
            name="rate"
            defaultValue={currentRates}
            autofocus
            autocomplete="off"
            autocapitalize="off"
            required={chosenPriority === priority}
          />
        </Field>
      </div>
      {priority && (
        <Field label="Priority">
          <select value={chosenPriority} onChange={(event) => setPriority(event.currentTarget.value)}>
            <Options values={PRIORITIES} />
          </select>
        </Field>
      )}
    </ChangeDialog>
  );
}
