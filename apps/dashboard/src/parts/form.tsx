import type { ComponentChildren } from 'preact';

export type Values = Record<string, string | undefined>;

/** Takes over a form's submission, and gives its fields, trimmed. */
export function valuesOf(event: Event): Values {
  event.preventDefault();
  const fields = new FormData(event.currentTarget as HTMLFormElement);
  return Object.fromEntries(Array.from(fields, ([name, value]) => [name, (value as string).trim()]));
}

export function Field({
  label,
  hint,
  children,
}: {
  label: string;
  hint?: string;
  children: ComponentChildren;
}) {
  return (
    <div class="field">
      <label>
        <span>{label}</span>
        {children}
      </label>
      {hint && <p class="note">{hint}</p>}
    </div>
  );
}

export function Options({ values }: { values: readonly string[] }) {
  return (
    <>
      {values.map((value) => (
        <option key={value}>{value}</option>
      ))}
    </>
  );
}
