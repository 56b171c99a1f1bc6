import {
  isAlias,
  isMap,
  isNode,
  isPair,
  isScalar,
  isSeq,
  LineCounter,
  parseDocument,
  visit,
  type Document,
} from 'yaml';
import { ConfigError, messageOf, parseConfig } from '../config/config-error.js';
import { quote } from '../time/duration.js';
import { policySchema, type Policy } from './policy-schema.js';

/** Where the deepest part of `path` that the document spells out begins. */
function offsetOf(document: Document, path: readonly PropertyKey[]): number {
  let node: unknown = document.contents;
  let offset = document.contents?.range?.[0] ?? 0;
  for (const step of path) {
    if (isAlias(node)) node = node.resolve(document);
    const pair = isMap(node)
      ? node.items.find(({ key }) => isScalar(key) && String(key.value) === step)
      : undefined;
    const marker = pair?.key ?? (isSeq(node) ? node.items[Number(step)] : undefined);
    if (!isNode(marker)) break;
    offset = marker.range?.[0] ?? offset;
    node = pair ? pair.value : marker;
  }
  return offset;
}

/** YAML would read the user id 007 as 7 and round a long one, so callers are taken as they are written. */
function keepCallersAsWritten(document: Document): void {
  const listsCallers = (node: unknown) =>
    isPair(node) && isScalar(node.key) && (node.key.value === 'allow' || node.key.value === 'deny');
  visit(document, {
    Scalar(_key, node, ancestors) {
      // In `deny: { user: [...] }`, a list's heading is the second pair up.
      const heading = ancestors.filter(isPair).at(-2);
      if (node.value !== null && node.source !== undefined && listsCallers(heading)) node.value = node.source;
    },
  });
}

/**
 * Reads a policy in YAML or JSON and passes it to `check`. Any `ConfigError`, from `check` too, comes out
 * naming `file` and the line.
 */
export function parsePolicy(saved: string, file: string, check: (policy: Policy) => void): Policy {
  // Text pasted from a wiki or a chat has no-break spaces, which YAML takes for letters.
  const text = saved.replace(/\r\n?/g, '\n').replaceAll('\u00a0', ' ');
  // A failed `generate > file` leaves this behind, and must not lift every limit and ban that it held.
  if (text.trim() === '') throw new ConfigError([], 'is empty; for a policy with no rules, write {}', file);
  const lines = new LineCounter();
  const lineAt = (offset: number) => `${file}, line ${lines.linePos(offset).line}`;
  const document = parseDocument(text, {
    lineCounter: lines,
    merge: true,
    prettyErrors: false,
    logLevel: 'error',
  });
  const fault = document.errors[0] ?? document.warnings[0];
  if (fault) {
    const line = text.split('\n')[lines.linePos(fault.pos[0]).line - 1] ?? '';
    const problem = fault.code === 'MULTIPLE_DOCS' ? 'A policy is one document' : fault.message;
    throw new ConfigError([], `${problem}, at ${quote(line.trim())}`, lineAt(fault.pos[0]));
  }
  visit(document, {
    Alias(_key, alias) {
      if (alias.resolve(document)) return;
      throw new ConfigError([], `*${alias.source} has no anchor above it`, lineAt(alias.range?.[0] ?? 0));
    },
  });
  keepCallersAsWritten(document);
  try {
    const policy = parseConfig(policySchema, document.toJS({ maxAliasCount: 10_000 }) ?? {});
    check(policy);
    return policy;
  } catch (error) {
    if (!(error instanceof ConfigError)) throw new ConfigError([], messageOf(error), file);
    throw new ConfigError(error.path, error.problem, lineAt(offsetOf(document, error.path)));
  }
}
