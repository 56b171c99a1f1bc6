import { useEffect, useRef } from 'preact/hooks';
import uPlot from 'uplot';
import { amount, clockTime, dateTime } from '../format.js';

export interface Line {
  label: string;
  /** The CSS variable of its colour. */
  color: string;
  values: (number | null)[];
  dashed?: boolean;
}

interface Props {
  description: string;
  /** Milliseconds since the epoch. */
  times: number[];
  lines: Line[];
  stacked?: boolean;
}

const DAY_MS = 86_400_000;
const TICK_STEPS_MS = [1, 2, 15, 60, 180, 720, 1440, 2880, 5760].map((minutes) => minutes * 60_000);

const tick = (at: number, stepMs: number) =>
  new Date(at).toLocaleString(
    undefined,
    stepMs < DAY_MS
      ? { hour: '2-digit', minute: '2-digit', hourCycle: 'h23' }
      : { month: 'short', day: 'numeric' },
  );

const cssValue = (name: string) => getComputedStyle(document.documentElement).getPropertyValue(name);

function dataOf({ times, lines, stacked }: Props): uPlot.AlignedData {
  let below = times.map(() => 0);
  const stack = ({ values }: Line) => (below = below.map((sum, index) => sum + (values[index] ?? 0)));
  return [times, ...lines.map((line) => (stacked ? stack(line) : line.values))];
}

function optionsOf(latest: { current: Props }, width: number, height: number): uPlot.Options {
  const { lines, stacked } = latest.current;
  const axis = {
    stroke: () => cssValue('--muted'),
    font: `12px ${cssValue('--font')}`,
    ticks: { show: false },
  };
  return {
    width,
    height,
    ms: 1,
    padding: [10, 18, 0, 0],
    cursor: { y: false, drag: { x: false }, points: { show: false } },
    legend: { markers: { width: 0, fill: (_plot, index) => `var(${lines[index - 1]?.color})` } },
    scales: { y: { range: (_plot, _min, max) => [0, Math.max(max * 1.1, stacked ? 5 : 0.01)] } },
    axes: [
      {
        ...axis,
        size: 30,
        space: 60,
        grid: { show: false },
        incrs: TICK_STEPS_MS,
        values: (_plot, times, _axis, _space, stepMs) => times.map((at) => tick(at, stepMs)),
      },
      {
        ...axis,
        size: 52,
        grid: { stroke: () => cssValue('--line'), width: 1 },
        values: (_plot, values) => values.map(amount),
      },
    ],
    bands: stacked ? lines.slice(1).map((_line, index) => ({ series: [index + 2, index + 1] })) : [],
    series: [
      { label: '', value: (_plot, at) => (at == null ? '' : stacked ? clockTime(at) : dateTime(at)) },
      ...lines.map(({ label, color, dashed }, line): uPlot.Series => ({
        label,
        points: { show: false },
        width: stacked ? 0 : 1.5,
        dash: dashed ? [6, 5] : undefined,
        stroke: () => cssValue(color),
        fill: dashed ? undefined : () => cssValue(color) + (stacked ? 'e0' : '22'),
        value(_plot, _stackedValue, _series, index) {
          const { values } = latest.current.lines[line]!;
          const value = index == null ? stacked && values.at(-1) : values[index];
          return typeof value === 'number' ? amount(value) : '';
        },
      })),
    ],
  };
}

export function Chart(props: Props) {
  const frame = useRef<HTMLDivElement>(null);
  const plot = useRef<uPlot | undefined>(undefined);
  const latest = useRef(props);
  latest.current = props;
  useEffect(() => {
    const element = frame.current!;
    const size = () => ({ width: element.clientWidth, height: element.clientWidth < 600 ? 180 : 220 });
    const made = new uPlot(optionsOf(latest, size().width, size().height), dataOf(latest.current), element);
    const observer = new ResizeObserver(() => made.width !== size().width && made.setSize(size()));
    observer.observe(element);
    plot.current = made;
    return () => {
      observer.disconnect();
      made.destroy();
    };
  }, [props.lines.map(({ label }) => label).join()]);
  useEffect(() => plot.current?.setData(dataOf(props)));
  return <div class="chart" ref={frame} role="img" aria-label={props.description} />;
}
