const BASE = `${location.pathname.replace(/\/$/, '')}/api`;
const ANSWER_WITHIN_MS = 8000;

export interface Session {
  token: string;
  /** The name that goes into the audit trail. */
  operator: string;
}

/** `status` is 0 when there was no answer. */
export class ApiError extends Error {
  constructor(
    readonly status: number,
    message: string,
  ) {
    super(message);
  }
}

export type Api = <Answer>(method: string, path: string, body?: object) => Promise<Answer>;

export function connect({ token, operator }: Session): Api {
  return async <Answer>(method: string, path: string, body?: object) => {
    // A header cannot carry such a token, so it is not the right one.
    if (/[^\x20-\xff]/.test(token)) throw new ApiError(401, 'The token is wrong.');
    const answer = await fetch(BASE + path, {
      method,
      headers: {
        authorization: `Bearer ${token}`,
        'content-type': 'application/json',
        'spillway-operator': encodeURIComponent(operator),
      },
      body: body && JSON.stringify(body),
      signal: AbortSignal.timeout(ANSWER_WITHIN_MS),
    }).catch(() => {
      throw new ApiError(0, 'The service did not answer.');
    });
    const json = (await answer.json().catch(() => undefined)) as { detail?: string } | undefined;
    if (answer.ok && json) return json as Answer;
    throw new ApiError(answer.status, json?.detail ?? `The service answered ${answer.status}.`);
  };
}
