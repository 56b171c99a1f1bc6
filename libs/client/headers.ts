export interface Quota {
  remaining: number;
  resetAfterMs: number;
  /** From `RateLimit-Policy`, if the server sent it. */
  policy?: { limit: number; windowMs: number };
}

const MOST_QUOTAS = 16;

/** `Retry-After`, given as seconds or as a date on the server's clock. */
export function retryAfterMs(headers: Headers): number | undefined {
  const value = headers.get('retry-after') ?? '';
  if (/^\d+(\.\d+)?$/.test(value)) return Number(value) * 1000;
  if (!value.endsWith('GMT')) return undefined;
  const ms = Date.parse(value) - (Date.parse(headers.get('date') ?? '') || Date.now());
  return Number.isNaN(ms) ? undefined : Math.max(0, ms);
}

/** The whole-number parameters of each member of a list such as `"ip";r=49;t=10, "user";r=3;t=1`. */
function readList(header: string | null): Map<string, Partial<Record<string, number>>> {
  const members = (header?.match(/(?:"(?:[^"\\]|\\.)*"|[^,"])+/g) ?? []).slice(0, MOST_QUOTAS);
  return new Map(
    members.map((member) => {
      const [, name = '', parameters = ''] = /^\s*("(?:[^"\\]|\\.)*"|[^;]*)(.*)$/.exec(member) ?? [];
      const numbers = [...parameters.matchAll(/;\s*([a-z]+)=(\d+)/g)].map(([, key, value]) => [
        key,
        Number(value),
      ]);
      return [name, Object.fromEntries(numbers)];
    }),
  );
}

/** Reads `RateLimit` as drafts 8 to 11 spell it (`r`, `t`), or draft 12 (`a`, `w`). */
export function readQuotas(headers: Headers): Quota[] {
  const policies = readList(headers.get('ratelimit-policy'));
  return [...readList(headers.get('ratelimit'))].flatMap(([name, state]) => {
    const remaining = state.r ?? state.a;
    const resetAfterSeconds = state.t ?? state.w;
    if (remaining === undefined || resetAfterSeconds === undefined) return [];
    const { q, w } = policies.get(name) ?? {};
    const policy = q && w ? { limit: q, windowMs: w * 1000 } : undefined;
    return [{ remaining, resetAfterMs: resetAfterSeconds * 1000, policy }];
  });
}
