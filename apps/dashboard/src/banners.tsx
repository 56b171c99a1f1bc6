import type { StateView } from '#admin-api';
import { clockTime, plural } from './format.js';
import { Icon } from './parts/icon.js';

interface Props {
  state?: StateView;
  old: boolean;
  receivedAt?: number;
  error?: Error;
}

function warningsOf({ state, old, receivedAt = 0, error }: Props): [title: string, detail: string][] {
  if (!state) return error ? [['No data yet.', error.message]] : [];
  if (old) {
    return [
      [
        'This data is old.',
        `The last answer came at ${clockTime(receivedAt)}. ${error?.message ?? ''} Still trying.`,
      ],
    ];
  }
  const warnings: [string, string][] = [];
  if (state.redis === 'down') {
    warnings.push([
      'Redis is away.',
      'This is one instance only. Overrides hold, but cannot be changed until it is back.',
    ]);
  }
  const silent = state.instances.filter((instance) => instance.silent).length;
  if (silent > 0)
    warnings.push([
      `${plural(silent, 'instance')} stopped reporting.`,
      'The rates here are from the others.',
    ]);
  const policyError = state.instances.find(
    (instance) => !instance.silent && instance.policyError,
  )?.policyError;
  if (policyError)
    warnings.push(['The policy file has a bad edit, so the last good one holds.', policyError]);
  return warnings;
}

/** Whatever makes the numbers below mean less than they seem to. */
export function Banners(props: Props) {
  return (
    <>
      {warningsOf(props).map(([title, detail]) => (
        <p key={title} class="banner" role="alert">
          <Icon name="warning" />
          <span>
            <strong>{title}</strong> {detail}
          </span>
        </p>
      ))}
    </>
  );
}
