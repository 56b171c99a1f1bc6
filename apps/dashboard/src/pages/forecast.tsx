import type { Outlook } from '#admin-api';
import { useDesk } from '../desk.js';
import { amount, dateTime, percent, plural, span } from '../format.js';
import { Card, Empty, Figure } from '../parts/card.js';
import { Chart, type Line } from '../parts/chart.js';
import { usePoll } from '../use-poll.js';

const REFRESH_MS = 60_000;
/** A limit further above the traffic than this would flatten the chart. */
const CHARTED_LIMIT_RATIO = 4;

function OutlookChart({ name, past, future, nowAt, slotMs, limits }: Outlook) {
  const times = [...past, ...future].map((_rate, slot) => nowAt + (slot - past.length) * slotMs);
  const peak = Math.max(...past.map((rate) => rate ?? 0), ...future);
  const lines: Line[] = [
    { label: 'recorded', color: '--cached', values: [...past, ...future.map(() => null)] },
    { label: 'forecast', color: '--stale', values: [...past.map(() => null), ...future] },
    ...limits
      .filter(({ perSecond }) => perSecond <= peak * CHARTED_LIMIT_RATIO)
      .map(({ rate, perSecond }) => ({
        label: `limit ${rate}`,
        color: '--refused',
        dashed: true,
        values: times.map(() => perSecond),
      })),
  ];
  return (
    <Chart description={`Recorded and forecast requests a second for ${name}`} times={times} lines={lines} />
  );
}

function Verdicts({ future, slotMs, growthPerDay = 0, backtest, limits, nowAt, horizonDays }: Outlook) {
  return (
    <dl class="figures inset">
      {limits.map(({ rate, reachedAt }) =>
        reachedAt === undefined ? (
          <Figure
            key={rate}
            label={`Limit ${rate}`}
            value="not reached"
            tone="good"
            note={`in the next ${plural(horizonDays, 'day')}`}
          />
        ) : (
          <Figure
            key={rate}
            label={`Limit ${rate}`}
            value={reachedAt === nowAt ? 'reached now' : `in ${span(reachedAt - nowAt)}`}
            tone="warn"
            note={`reached ${dateTime(reachedAt)}`}
          />
        ),
      )}
      <Figure
        label="Peak in the next day"
        value={`${amount(Math.max(...future.slice(0, 86_400_000 / slotMs)))}/s`}
        note="a 15-minute mean"
      />
      <Figure
        label="Trend"
        value={`${growthPerDay < 0 ? '−' : '+'}${percent(Math.abs(growthPerDay))}`}
        note="a day"
      />
      <Figure
        label="Back-tested error"
        value={backtest ? percent(backtest.error) : '–'}
        tone={backtest && backtest.error > backtest.naiveError ? 'warn' : 'plain'}
        note={backtest ? `a day ahead, over ${plural(backtest.days, 'day')}` : 'needs three days'}
      />
      {backtest && (
        <Figure
          label="Naive forecast’s error"
          value={percent(backtest.naiveError)}
          note="“the same as yesterday”"
        />
      )}
    </dl>
  );
}

export function Forecast() {
  const { api } = useDesk();
  const { data, error } = usePoll<{ outlooks: Outlook[] }>(api, '/forecast', REFRESH_MS);
  return (
    <>
      {error && (
        <p class="banner" role="alert">
          The forecast could not be read. {error.message}
        </p>
      )}
      {data?.outlooks.map((outlook) => (
        <Card key={outlook.name} title={outlook.name} note="Requests a second, refused ones included">
          {outlook.future.length > 0 ? (
            <Verdicts {...outlook} />
          ) : (
            <Empty>
              A forecast needs two days of history. So far there is{' '}
              {outlook.daysRecorded > 0
                ? span(outlook.daysRecorded * 86_400_000)
                : 'no whole quarter of an hour'}
              .
            </Empty>
          )}
          {outlook.past.length > 1 && <OutlookChart {...outlook} />}
        </Card>
      ))}
      {data && (
        <p class="note">
          Only total limits are forecast: overall traffic does not say when one caller will meet its own.
        </p>
      )}
    </>
  );
}
