import { useCallback, useEffect, useState } from 'preact/hooks';
import type { Session } from './api.js';
import { loadSession, saveSession } from './session.js';
import { Shell } from './shell.js';
import { SignIn } from './sign-in.js';

export function App() {
  const [session, setSession] = useState(loadSession);
  const [notice, setNotice] = useState<string>();
  const change = useCallback((next: Session | undefined, why?: string) => {
    saveSession(next);
    setSession(next);
    setNotice(why);
  }, []);
  useEffect(() => {
    const followLink = () => location.hash.startsWith('#token=') && change(loadSession());
    addEventListener('hashchange', followLink);
    return () => removeEventListener('hashchange', followLink);
  }, [change]);
  if (!session) return <SignIn notice={notice} onSignIn={change} />;
  return <Shell session={session} onSignOut={(why) => change(undefined, why)} />;
}
