import type { FleetInstance } from '#admin-api';
import { useDesk } from '../desk.js';
import { amount, signalValue, span } from '../format.js';
import { Badge, Card } from '../parts/card.js';
import { Table, type Column } from '../parts/table.js';

export const LEVEL_TONES = { normal: 'good', strained: 'warn', overloaded: 'bad' } as const;
const SIGNAL_NAMES: Record<string, string> = {
  cpu: 'CPU',
  memory: 'Memory',
  heap: 'Heap',
  eventLoop: 'Loop lag',
  latency: 'Latency',
  errors: 'Errors',
  shed: 'Shed',
};

function Standing({ instance, now }: { instance: FleetInstance; now: number }) {
  if (instance.silent) return <Badge tone="bad">silent for {span(now - instance.at)}</Badge>;
  const lost = Object.entries(instance.redis).flatMap(([role, up]) => (up ? [] : role));
  return (
    <div class="inline">
      <Badge tone={LEVEL_TONES[instance.level]}>{instance.level}</Badge>
      {instance.shedding && <Badge tone="bad">shedding</Badge>}
      {lost.length > 0 && <Badge tone="bad">Redis lost: {lost.join(', ')}</Badge>}
    </div>
  );
}

export function Instances() {
  const { state } = useDesk();
  const reported = new Set(state.instances.flatMap(({ signals }) => Object.keys(signals)));
  const signals = [...new Set([...Object.keys(SIGNAL_NAMES), ...reported])].filter((signal) =>
    reported.has(signal),
  );
  const policies = new Set(
    state.instances.filter(({ silent }) => !silent).map(({ policyDigest }) => policyDigest),
  );
  const signalColumn = (signal: string): Column<FleetInstance> => ({
    label: SIGNAL_NAMES[signal] ?? signal,
    kind: 'number',
    cell: ({ signals: values }) => (values[signal] === undefined ? '–' : signalValue(signal, values[signal])),
  });
  return (
    <Card
      title="Instances"
      note={state.redis === 'none' ? 'No Redis is configured, so this instance stands alone.' : undefined}
      action={
        state.instances.length > 1 && (
          <Badge tone={policies.size > 1 ? 'warn' : 'good'}>
            {policies.size > 1 ? 'policies differ' : 'same policy on all'}
          </Badge>
        )
      }
    >
      <Table
        rows={state.instances}
        keyOf={({ id }) => id}
        empty="No instance has reported."
        columns={[
          {
            label: 'Instance',
            cell: ({ id, host, pid, startedAt, policyDigest }) => (
              <>
                <span class="code" title={`${host}, process ${pid}`}>
                  {id}
                </span>
                <p class="note">
                  {host} · up {span(state.at - startedAt)}
                  {policies.size > 1 && ` · policy ${policyDigest || 'as in the code'}`}
                </p>
              </>
            ),
          },
          { label: 'Level', cell: (instance) => <Standing instance={instance} now={state.at} /> },
          { label: 'Req/s', kind: 'number', cell: ({ perSecond }) => amount(perSecond) },
          ...signals.map(signalColumn),
        ]}
      />
    </Card>
  );
}
