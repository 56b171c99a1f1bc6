import { useDesk } from '../desk.js';
import { ChangeDialog } from './change-dialog.js';

export interface Caller {
  dimension: string;
  caller: string;
  label?: string;
}

export function BanDialog({ dimension, caller, label = caller }: Caller) {
  const { api } = useDesk();
  return (
    <ChangeDialog
      title="Ban a caller"
      about={
        <>
          Every instance will answer 403 to {dimension} <bdi class="code">{label}</bdi>
          {dimension === 'ip' ? '.' : ', from any address.'}
        </>
      }
      confirm="Ban"
      danger
      lasting
      submit={(terms) =>
        api('POST', '/bans', { dimension, caller, label, ...terms }).then(() => `Banned ${label}`)
      }
    />
  );
}

export function ResetDialog({ dimension, caller, label = caller }: Caller) {
  const { api } = useDesk();
  return (
    <ChangeDialog
      title="Reset a caller"
      about={
        <>
          Every budget of {dimension} <bdi class="code">{label}</bdi> will be whole again, and any lockout
          will end.
        </>
      }
      confirm="Reset"
      submit={() => api('POST', '/callers/reset', { dimension, caller, label }).then(() => `Reset ${label}`)}
    />
  );
}
