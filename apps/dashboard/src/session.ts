import type { Session } from './api.js';

/** The token lasts as long as the tab. */
export function saveSession(session: Session | undefined): void {
  if (!session) return sessionStorage.removeItem('spillway.token');
  sessionStorage.setItem('spillway.token', session.token);
  localStorage.setItem('spillway.operator', session.operator);
}

export const savedOperator = () => localStorage.getItem('spillway.operator') ?? '';

/** A link may bring the token as `#token=...`, which no server sees. It is taken out of the address at once. */
export function loadSession(): Session | undefined {
  const linked = new URLSearchParams(location.hash.slice(1).replaceAll('+', '%2B')).get('token');
  if (linked) {
    saveSession({ token: linked, operator: savedOperator() });
    history.replaceState(null, '', location.pathname);
  }
  const token = sessionStorage.getItem('spillway.token');
  return token ? { token, operator: savedOperator() } : undefined;
}
