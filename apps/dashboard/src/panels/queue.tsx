import { useDesk } from '../desk.js';
import { ChangeDialog } from '../dialogs/change-dialog.js';
import { amount, bytes, span } from '../format.js';
import { Card, Empty, Figure } from '../parts/card.js';

export function Queue() {
  const { api, state, show } = useDesk();
  const { queue } = state;
  if (!queue || queue.unavailable) {
    return (
      <Card title="Queue">
        <Empty>{queue?.unavailable ?? 'There is no queue. It needs Redis and a @Defer route.'}</Empty>
      </Card>
    );
  }
  const verb = queue.paused ? 'Resume' : 'Pause';
  const dialog = (
    <ChangeDialog
      title={`${verb} the queue`}
      about={
        queue.paused
          ? 'The backlog will drain again, within its limits.'
          : 'No instance will start a deferred request until you resume. Those that wait too long expire.'
      }
      confirm={verb}
      submit={() => api('POST', `/queue/${verb.toLowerCase()}`).then(() => `${verb}d the queue`)}
    />
  );
  return (
    <Card
      title="Queue"
      note={queue.paused ? 'Paused: deferred requests are not running.' : undefined}
      action={<button onClick={() => show(dialog)}>{verb}</button>}
    >
      <dl class="figures inset">
        <Figure label="Waiting" value={amount(queue.depth)} tone={queue.paused ? 'warn' : 'plain'} />
        <Figure label="Running" value={amount(queue.running)} />
        <Figure label="Oldest" value={queue.depth > 0 ? span(queue.oldestAgeMs) : '–'} />
        <Figure label="Size" value={bytes(queue.bytes)} />
      </dl>
    </Card>
  );
}
