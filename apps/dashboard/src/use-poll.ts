import { useEffect, useState } from 'preact/hooks';
import type { Api, ApiError } from './api.js';

export interface Polled<Answer> {
  /** The last good answer, and when it came, by `Date.now()`. */
  data?: Answer;
  receivedAt?: number;
  error?: ApiError;
}

/** Asks again `everyMs` after each answer, and at once when `version` changes. A hidden tab asks nothing. */
export function usePoll<Answer>(
  api: Api,
  path: string,
  everyMs: number,
  version = 0,
  question?: object,
): Polled<Answer> {
  const [polled, setPolled] = useState<Polled<Answer>>({});
  useEffect(() => {
    let timer: number | undefined;
    let latest = 0;
    const ask = async () => {
      clearTimeout(timer);
      const mine = ++latest;
      if (document.hidden) return;
      const result = await api<Answer>(question ? 'POST' : 'GET', path, question).then(
        (data) => ({ data, receivedAt: Date.now(), error: undefined }),
        (error: ApiError) => ({ error }),
      );
      if (mine !== latest) return;
      setPolled((before) => ({ ...before, ...result }));
      timer = window.setTimeout(askNow, result.error ? Math.min(everyMs, 3000) : everyMs);
    };
    const askNow = () => void ask();
    askNow();
    document.addEventListener('visibilitychange', askNow);
    return () => {
      latest++;
      clearTimeout(timer);
      document.removeEventListener('visibilitychange', askNow);
    };
  }, [api, path, everyMs, version, question]);
  return polled;
}
