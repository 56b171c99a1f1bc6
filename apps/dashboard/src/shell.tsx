import type { StateView } from '#admin-api';
import { Fragment, type ComponentChildren } from 'preact';
import { useEffect, useMemo, useState } from 'preact/hooks';
import { connect, type Session } from './api.js';
import { Banners } from './banners.js';
import { DeskContext } from './desk.js';
import { span } from './format.js';
import { Activity } from './pages/activity.js';
import { Callers } from './pages/callers.js';
import { Controls } from './pages/controls.js';
import { Forecast } from './pages/forecast.js';
import { Overview } from './pages/overview.js';
import { Routes } from './pages/routes.js';
import { Brand, Icon } from './parts/icon.js';
import { usePoll } from './use-poll.js';

const OLD_AFTER_MS = 4000;
const TOAST_MS = 5000;

const PAGES = [
  { id: 'overview', title: 'Overview', Page: Overview },
  { id: 'routes', title: 'Routes', Page: Routes },
  { id: 'callers', title: 'Callers', Page: Callers },
  { id: 'controls', title: 'Controls', Page: Controls },
  { id: 'forecast', title: 'Forecast', Page: Forecast },
  { id: 'activity', title: 'Activity', Page: Activity },
] as const;

/** The page in the address. This also redraws every second, so that the data's age shows even with no answers. */
function usePage() {
  const [, redraw] = useState({});
  useEffect(() => {
    const update = () => redraw({});
    const timer = setInterval(update, 1000);
    addEventListener('hashchange', update);
    return () => {
      clearInterval(timer);
      removeEventListener('hashchange', update);
    };
  }, []);
  return PAGES.find(({ id }) => location.hash === `#${id}`) ?? PAGES[0];
}

export function Shell({ session, onSignOut }: { session: Session; onSignOut: (why?: string) => void }) {
  const api = useMemo(() => connect(session), [session]);
  const [version, setVersion] = useState(0);
  const [dialog, setDialog] = useState<{ key: number; content?: ComponentChildren }>({ key: 0 });
  const [toast, setToast] = useState('');
  const { data: state, receivedAt, error } = usePoll<StateView>(api, '/state', 1000, version);
  const { id, title, Page } = usePage();
  const ageMs = Date.now() - (receivedAt ?? Date.now());
  const old = ageMs > OLD_AFTER_MS;

  useEffect(() => {
    if (error?.status === 401 || error?.status === 429) onSignOut(error.message);
  }, [error]);
  useEffect(() => {
    const timer = setTimeout(() => setToast(''), TOAST_MS);
    return () => clearTimeout(timer);
  }, [version]);
  useEffect(() => {
    document.title = [title, state?.namespace, 'Spillway'].filter(Boolean).join(' · ');
    scrollTo(0, 0);
  }, [title, state?.namespace]);

  // Each dialog gets an element of its own, even if the last one has not gone yet.
  const show = (content?: ComponentChildren) => setDialog(({ key }) => ({ key: key + 1, content }));
  const changed = (message: string) => {
    setToast(message);
    setVersion((before) => before + 1);
  };
  return (
    <div class="shell">
      <aside>
        <Brand />
        <nav aria-label="Pages">
          {PAGES.map((page) => (
            <a key={page.id} href={`#${page.id}`} aria-current={page.id === id ? 'page' : undefined}>
              <Icon name={page.id} />
              {page.title}
            </a>
          ))}
        </nav>
        <button class="sign-out" onClick={() => onSignOut()}>
          <Icon name="leave" />
          Sign out
        </button>
      </aside>
      <main>
        <header class="page-head">
          <h1>{title}</h1>
          {state && <span class="namespace">{state.namespace}</span>}
          <span class={`freshness ${old || !state ? 'bad' : 'good'}`}>
            {!state ? 'Connecting' : old ? `${span(ageMs)} old` : 'Live'}
          </span>
        </header>
        <Banners state={state} old={old} receivedAt={receivedAt} error={error} />
        {state && (
          <DeskContext.Provider value={{ api, state, version, show, changed }}>
            <div class={old ? 'page old' : 'page'}>
              <Page />
            </div>
            <Fragment key={dialog.key}>{dialog.content}</Fragment>
          </DeskContext.Provider>
        )}
        <div class="toast" role="status">
          {toast}
        </div>
      </main>
    </div>
  );
}
