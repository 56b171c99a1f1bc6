import type { ComponentChildren } from 'preact';

interface CardProps {
  title: string;
  note?: string;
  action?: ComponentChildren;
  children: ComponentChildren;
}

export function Card({ title, note, action, children }: CardProps) {
  return (
    <section class="card" aria-label={title}>
      <header>
        <div>
          <h2>{title}</h2>
          {note && <p class="note">{note}</p>}
        </div>
        {action}
      </header>
      {children}
    </section>
  );
}

export type Tone = 'good' | 'warn' | 'bad' | 'plain' | 'accent';

export function Badge({
  tone = 'plain',
  title,
  children,
}: {
  tone?: Tone;
  title?: string;
  children: ComponentChildren;
}) {
  return (
    <span class={`badge ${tone}`} title={title}>
      {children}
    </span>
  );
}

export function Empty({ children }: { children: ComponentChildren }) {
  return <p class="empty">{children}</p>;
}

export function Figure({
  label,
  value,
  note,
  tone = 'plain',
}: {
  label: string;
  value: string;
  note?: string;
  tone?: Tone;
}) {
  return (
    <div class="figure">
      <dt>{label}</dt>
      <dd class={`value ${tone}`}>{value}</dd>
      {note && <dd class="note">{note}</dd>}
    </div>
  );
}

/** A bar that is `share` full. The number always stands beside it in text. */
export function Bar({ share, tone }: { share: number; tone: Tone }) {
  return (
    <span class={`bar ${tone}`} aria-hidden="true">
      <i style={{ width: `${Math.min(1, share) * 100}%` }} />
    </span>
  );
}
