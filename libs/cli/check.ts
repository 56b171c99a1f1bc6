import { ConfigError, locate, messageOf } from '../core/config/config-error.js';
import { checkFeature } from '../core/features/feature-options.js';
import { parsePolicy } from '../core/policy/policy-document.js';
import type { Policy, Preset } from '../core/policy/policy-schema.js';
import { readPolicyText } from '../core/policy/policy-text.js';
import { CallerList } from '../nest/callers/caller-list.js';

const ANSWER_WITHIN_MS = 10_000;

function checkLayer(layer: Preset): void {
  const withoutMethod = Object.keys(layer.routes ?? {}).find((route) => route.trim().startsWith('/'));
  if (withoutMethod)
    throw new ConfigError(['routes', withoutMethod], "needs its method, as in 'POST /login'");
  for (const list of ['allow', 'deny'] as const) {
    locate(undefined, [list], () => new CallerList().add(layer[list] ?? {}, () => true));
  }
}

/** Any name of a route, dimension, feature or signal passes here, since only the app knows its own. */
function checkPolicy(policy: Policy): void {
  checkLayer(policy);
  for (const [name, preset] of Object.entries(policy.presets ?? {})) {
    locate(undefined, ['presets', name], () => checkLayer(preset));
  }
  for (const [name, options] of Object.entries(policy.features ?? {})) {
    checkFeature(name, options, Object.keys({ ...options.degradeAbove, ...options.restoreBelow }));
  }
}

/** Checks all that can be known without the app. */
export async function checkAlone(file: string): Promise<{ text: string; policy: Policy }> {
  const text = await readPolicyText(file);
  return { text, policy: parsePolicy(text, file, checkPolicy) };
}

/** Has a running app check the text as it would its own file. Nothing changes there. */
export async function checkAgainst(
  dashboardUrl: string,
  token: string | undefined,
  file: string,
  text: string,
) {
  if (!token) throw new Error("--against needs the app's admin token in SPILLWAY_ADMIN_TOKEN.");
  if (!/^https?:\/\//.test(dashboardUrl) || !URL.canParse(dashboardUrl)) {
    throw new Error("--against takes the dashboard's address, such as http://localhost:3000/spillway.");
  }
  const { origin, pathname } = new URL(dashboardUrl);
  const url = `${origin}${pathname.replace(/\/$/, '') || '/spillway'}/api/policy/check`;
  const answer = await fetch(`${url}?${new URLSearchParams({ file }).toString()}`, {
    method: 'POST',
    headers: { authorization: `Bearer ${token.trim()}` },
    body: text,
    redirect: 'error',
    signal: AbortSignal.timeout(ANSWER_WITHIN_MS),
  }).catch((error: Error) => {
    throw new Error(`Could not reach ${url}: ${messageOf(error.cause ?? error)}`);
  });
  const { valid, detail } = (await answer.json().catch(() => ({}))) as { valid?: boolean; detail?: string };
  if (valid) return;
  if (answer.status === 400 && detail) throw new ConfigError([], detail);
  throw new Error(`${url} answered ${answer.status}: ${detail ?? "this is not Spillway's admin API"}`);
}
