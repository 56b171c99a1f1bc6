import type { AuditEntry } from '#admin-api';
import { useDesk } from '../desk.js';
import { dateTime } from '../format.js';
import { Events } from '../panels/events.js';
import { Card, Empty } from '../parts/card.js';
import { usePoll } from '../use-poll.js';

export function Activity() {
  const { api, version } = useDesk();
  const { data, error } = usePoll<{ entries: AuditEntry[] }>(api, '/audit', 2000, version);
  return (
    <div class="pair loose">
      <Card title="Audit trail">
        {error && (
          <p class="form-error padded" role="alert">
            {error.message}
          </p>
        )}
        {data?.entries.length === 0 && <Empty>Nobody has changed anything yet.</Empty>}
        <ul>
          {data?.entries.map(({ at, summary, by, address, reason }, index) => (
            <li key={index} class="row">
              <div>
                <bdi>{summary}</bdi>
                <p class="note">
                  {[dateTime(at), address ? `${by} from ${address}` : by, reason].filter(Boolean).join(' · ')}
                </p>
              </div>
            </li>
          ))}
        </ul>
      </Card>
      <Events />
    </div>
  );
}
