import { useDesk } from '../desk.js';
import { clockTime, dateTime, plural } from '../format.js';
import { Card, Empty } from '../parts/card.js';

const BRIEF_ROWS = 5;
const HALF_A_DAY_MS = 12 * 3_600_000;
const TONES = { log: 'plain', warn: 'warn', error: 'bad' };

export function Events({ brief = false }) {
  const { state } = useDesk();
  return (
    <Card title="Recent events" action={brief && <a href="#activity">All activity</a>}>
      {state.events.length === 0 && <Empty>Nothing has changed since these instances started.</Empty>}
      <ul>
        {state.events
          .slice(0, brief ? BRIEF_ROWS : undefined)
          .map(({ at, severity, message, instances }, index) => (
            <li key={index} class="row event">
              <span class={`dot ${TONES[severity]}`} role="img" aria-label={severity} />
              <div>
                <bdi>{message}</bdi>
                <p class="note">
                  {state.at - at < HALF_A_DAY_MS ? clockTime(at) : dateTime(at)} ·{' '}
                  {instances.length === 1 ? instances[0] : plural(instances.length, 'instance')}
                </p>
              </div>
            </li>
          ))}
      </ul>
    </Card>
  );
}
