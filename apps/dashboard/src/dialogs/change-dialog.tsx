import type { ComponentChildren } from 'preact';
import { useLayoutEffect, useRef, useState } from 'preact/hooks';
import { useDesk } from '../desk.js';
import { Field, valuesOf, type Values } from '../parts/form.js';

const DURATIONS = {
  '15min': '15 minutes',
  '1h': '1 hour',
  '6h': '6 hours',
  '1d': '1 day',
  '7d': '7 days',
  '': 'Until undone',
};

interface Props {
  title: string;
  about?: ComponentChildren;
  confirm: string;
  danger?: boolean;
  /** Asks how long the change lasts, and why, as the fields `for` and `reason`. */
  lasting?: boolean;
  /** Makes the change, and resolves to the words that confirm it. */
  submit: (values: Values) => Promise<string>;
  children?: ComponentChildren;
}

/** Every change to the fleet goes through this: it says what will happen, and shows why if it could not. */
export function ChangeDialog({ title, about, confirm, danger, lasting, submit, children }: Props) {
  const { show, changed } = useDesk();
  const dialog = useRef<HTMLDialogElement>(null);
  const [error, setError] = useState<string>();
  const [busy, setBusy] = useState(false);
  useLayoutEffect(() => dialog.current?.showModal(), []);
  const send = async (values: Values) => {
    if (busy) return;
    setBusy(true);
    try {
      changed(await submit(values));
      dialog.current?.close();
    } catch (failure) {
      setError((failure as Error).message);
    }
    setBusy(false);
  };
  // The event comes in a later task, when another dialog may have taken this one's place.
  const closed = () => dialog.current && show();
  return (
    <dialog ref={dialog} aria-label={title} onClose={closed}>
      <form onSubmit={(event) => void send(valuesOf(event))}>
        <h2>{title}</h2>
        {about && <p class="about">{about}</p>}
        {children}
        {lasting && (
          <div class="field-row">
            <Field label="For">
              <select name="for">
                {Object.entries(DURATIONS).map(([value, words]) => (
                  <option key={value} value={value} selected={value === '1h' || undefined}>
                    {words}
                  </option>
                ))}
              </select>
            </Field>
            <Field label="Reason">
              <input name="reason" maxLength={200} placeholder="For the audit trail" autocomplete="off" />
            </Field>
          </div>
        )}
        {error && (
          <p class="form-error" role="alert">
            {error}
          </p>
        )}
        <footer>
          <button type="button" onClick={() => dialog.current?.close()}>
            Cancel
          </button>
          <button class={danger ? 'danger' : 'primary'} aria-busy={busy}>
            {confirm}
          </button>
        </footer>
      </form>
    </dialog>
  );
}
