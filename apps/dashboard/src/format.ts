import type { Rung } from '#admin-api';

export const RUNGS: readonly Rung[] = ['live', 'cached', 'stale', 'lite', 'deferred', 'refused'];

const whole = new Intl.NumberFormat('en', { maximumFractionDigits: 0 });
const fine = new Intl.NumberFormat('en', { maximumFractionDigits: 1 });
const compact = new Intl.NumberFormat('en', { notation: 'compact', maximumSignificantDigits: 3 });

export function amount(value: number): string {
  if (value > 0 && value < 0.1) return value.toPrecision(1);
  return (value >= 100_000 ? compact : value < 10 ? fine : whole).format(value);
}

export const percent = (share: number) =>
  `${(share < 0.1 || share > 0.99 ? fine : whole).format(share * 100)}%`;

export const plural = (count: number, noun: string) =>
  `${whole.format(count)} ${noun}${count === 1 ? '' : 's'}`;

export const total = (perSecond: Record<Rung, number>) =>
  RUNGS.reduce((sum, rung) => sum + perSecond[rung], 0);

/** A length of time in its largest fitting unit. */
export function span(ms: number): string {
  const seconds = Math.max(0, ms) / 1000;
  if (seconds < 59.5) return `${Math.round(seconds)} s`;
  if (seconds < 3570) return `${Math.round(seconds / 60)} min`;
  return seconds < 172_800 ? `${fine.format(seconds / 3600)} h` : `${Math.round(seconds / 86_400)} days`;
}

export function latency(ms: number | undefined): string {
  if (ms === undefined) return '–';
  return ms < 1000 ? `${amount(ms)} ms` : `${fine.format(ms / 1000)} s`;
}

export const bytes = (size: number) => (size < 1e6 ? `${amount(size / 1e3)} kB` : `${amount(size / 1e6)} MB`);

export const clockTime = (at: number) => new Date(at).toLocaleTimeString(undefined, { hourCycle: 'h23' });

export const dateTime = (at: number) =>
  new Date(at).toLocaleString(undefined, {
    month: 'short',
    day: 'numeric',
    hour: '2-digit',
    minute: '2-digit',
    hourCycle: 'h23',
  });

export const ends = (expiresAt: number | undefined, now: number) =>
  expiresAt === undefined ? 'until undone' : `ends in ${span(expiresAt - now)}`;

export const SHARE_SIGNALS = new Set(['cpu', 'memory', 'heap', 'errors', 'shed']);

export function signalValue(signal: string, value: number): string {
  if (SHARE_SIGNALS.has(signal)) return percent(value);
  return signal === 'eventLoop' || signal === 'latency' ? latency(value) : amount(value);
}
