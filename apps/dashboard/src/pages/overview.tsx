import type { RouteView, StateView } from '#admin-api';
import { useDesk } from '../desk.js';
import { amount, latency, percent, plural, RUNGS, span, total } from '../format.js';
import { AffectedCallers } from '../panels/affected-callers.js';
import { Events } from '../panels/events.js';
import { Instances, LEVEL_TONES } from '../panels/instances.js';
import { Overrides } from '../panels/overrides.js';
import { RouteTable } from '../panels/route-table.js';
import { Card, Figure } from '../parts/card.js';
import { Chart } from '../parts/chart.js';

const ROUTES_SHOWN = 5;
const WORST_FIRST = ['overloaded', 'strained', 'normal'] as const;

function queueNote({ queue }: StateView): string {
  if (!queue) return 'no queue';
  if (queue.unavailable) return 'unavailable';
  if (queue.paused) return 'paused';
  return queue.depth > 0 ? `oldest ${span(queue.oldestAgeMs)}` : 'nothing waiting';
}

function Headline({ state }: { state: StateView }) {
  const { perSecond, queue } = state;
  const reporting = state.instances.filter(({ silent }) => !silent);
  const level = WORST_FIRST.find((one) => reporting.some((instance) => instance.level === one)) ?? 'normal';
  const atLevel = reporting.filter((instance) => instance.level === level).length;
  const all = total(perSecond);
  const fallback = perSecond.cached + perSecond.stale + perSecond.lite + perSecond.deferred;
  const share = (rate: number) => (all > 0 ? percent(rate / all) : '–');
  const degraded = state.features.filter(({ degradedOn }) => degradedOn > 0).length;
  return (
    <dl class="figures">
      <Figure
        label="Level"
        value={level}
        tone={LEVEL_TONES[level]}
        note={`on ${atLevel} of ${plural(reporting.length, 'instance')}`}
      />
      <Figure label="Requests a second" value={amount(all)} note={`p95 ${latency(state.p95Ms)}`} />
      <Figure
        label="Answered live"
        value={share(perSecond.live)}
        note={`${amount(perSecond.live)} a second`}
      />
      <Figure
        label="On a lower rung"
        value={share(fallback)}
        note={degraded > 0 ? `${plural(degraded, 'feature')} degraded` : `${amount(fallback)} a second`}
      />
      <Figure
        label="Refused"
        value={share(perSecond.refused)}
        tone={perSecond.refused > 0 ? 'bad' : 'plain'}
        note={`${amount(perSecond.refused)} a second`}
      />
      <Figure
        label="Queue"
        value={queue && !queue.unavailable ? amount(queue.depth) : '–'}
        tone={queue?.paused ? 'warn' : 'plain'}
        note={queueNote(state)}
      />
    </dl>
  );
}

export function Overview() {
  const { state } = useDesk();
  const { startAt, answers } = state.timeline;
  const notLive = ({ perSecond }: RouteView) => total(perSecond) - perSecond.live;
  const busy = state.routes
    .filter(({ perSecond }) => total(perSecond) > 0)
    .sort((a, b) => notLive(b) - notLive(a) || total(b.perSecond) - total(a.perSecond));
  return (
    <>
      <Headline state={state} />
      <Card title="Answers by rung" note="Requests a second across the fleet, over the last five minutes">
        <Chart
          stacked
          description={`Answers a second. Now: ${RUNGS.map((rung) => `${amount(state.perSecond[rung])} ${rung}`).join(', ')}.`}
          times={answers.live.map((_count, second) => startAt + second * 1000)}
          lines={RUNGS.map((rung) => ({ label: rung, color: `--${rung}`, values: answers[rung] }))}
        />
      </Card>
      <div class="pair">
        <Card title="Most affected routes" action={<a href="#routes">All routes</a>}>
          <RouteTable
            brief
            routes={busy.slice(0, ROUTES_SHOWN)}
            empty="No requests in the last five seconds."
          />
        </Card>
        <AffectedCallers brief />
      </div>
      <Instances />
      <div class="pair">
        <Overrides />
        <Events brief />
      </div>
    </>
  );
}
