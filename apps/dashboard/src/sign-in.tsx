import { useState } from 'preact/hooks';
import { connect, type ApiError, type Session } from './api.js';
import { Field, valuesOf } from './parts/form.js';
import { Brand } from './parts/icon.js';
import { savedOperator } from './session.js';

export function SignIn({ notice, onSignIn }: { notice?: string; onSignIn: (session: Session) => void }) {
  const [error, setError] = useState(notice);
  const submit = (event: Event) => {
    const { token = '', operator = '' } = valuesOf(event);
    connect({ token, operator })('GET', '/policy').then(
      () => onSignIn({ token, operator }),
      (failure: ApiError) => setError(failure.message),
    );
  };
  return (
    <main class="sign-in">
      <form class="card" onSubmit={submit}>
        <Brand />
        <h1>Sign in</h1>
        <Field label="Your name" hint="Optional. It goes into the audit trail.">
          <input name="operator" autocomplete="username" maxLength={64} defaultValue={savedOperator()} />
        </Field>
        <Field label="Admin token" hint="The admin.token of this service.">
          <input name="token" type="password" autocomplete="current-password" required autofocus />
        </Field>
        {error && (
          <p class="form-error" role="alert">
            {error}
          </p>
        )}
        <button class="primary">Sign in</button>
      </form>
    </main>
  );
}
