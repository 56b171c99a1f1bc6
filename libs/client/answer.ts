const SERVER_RUNGS = ['cached', 'stale', 'lite', 'deferred'] as const;

/** Who answered: the handler (`live`), one of the server's rungs, this client's last copy (`local`), or nobody. */
export type Rung = 'live' | (typeof SERVER_RUNGS)[number] | 'local' | 'refused';

/** A `Response` that says which rung it came from. */
export type Answer = Response & { readonly rung: Rung };

export const isThrottled = ({ status }: Response) => status === 429 || status === 503;

export function rungOf(response: Response): Rung {
  if (response.status === 429 || response.headers.has('spillway-refused')) return 'refused';
  return SERVER_RUNGS.find((rung) => rung === response.headers.get('spillway-degraded')) ?? 'live';
}

export function toAnswer(response: Response, rung = rungOf(response)): Answer {
  return Object.assign(response, { rung });
}

/** A `Response` made here has no URL of its own. */
export function locate(
  response: Response,
  { url, redirected = false }: { url: string; redirected?: boolean },
) {
  return Object.defineProperties(response, { url: { value: url }, redirected: { value: redirected } });
}

/** Frees the connection of a response that nobody will read. */
export function discard(response: Response | undefined): void {
  response?.body?.cancel().catch(() => {});
}
