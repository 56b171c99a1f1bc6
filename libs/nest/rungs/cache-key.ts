import { VersioningType, type VersioningOptions } from '@nestjs/common';
import { packTags } from '../../core/cache/tags.js';
import type { Passage } from '../guard/passage.js';
import type { CacheRung } from '../routes/route.js';

/** The app may build its answer from these, so they must not be able to poison another caller's. */
const ORIGIN_HEADERS = ['host', ':authority', 'x-forwarded-host', 'x-forwarded-proto'];

export function versionHeaderOf(versioning: VersioningOptions | undefined): string | undefined {
  if (versioning?.type === VersioningType.HEADER) return versioning.header.toLowerCase();
  return versioning?.type === VersioningType.MEDIA_TYPE ? 'accept' : undefined;
}

/**
 * Nothing when the request has no value for the scope, or has a body, which could shape an answer that
 * others would get. No header or URL can hold the newlines between the parts.
 */
export function cacheKey(
  passage: Passage,
  { scope, vary }: CacheRung,
  versioning: VersioningOptions | undefined,
) {
  const { req, route, exchange, visit } = passage;
  const owner = scope === 'public' ? '' : visit.valueOf(scope);
  const { 'content-length': length = '0', 'transfer-encoding': chunked } = req.headers;
  if (owner === undefined || length !== '0' || chunked) return undefined;
  let key = `${route.id}\n${exchange.url}`;
  for (const name of ORIGIN_HEADERS) key += `\n${(req.headers[name] as string | undefined) ?? ''}`;
  for (const name of vary) key += `\n${String(req.headers[name] ?? '')}`;
  if (versioning?.type === VersioningType.CUSTOM) key += `\n${JSON.stringify(versioning.extractor(req))}`;
  else if (versioning) key += `\n${String(req.headers[versionHeaderOf(versioning) ?? ''] ?? '')}`;
  return `${key}\n${scope}\n${owner}`;
}

/** Its own tags, and as keys its path as asked for and as the route spells it: `/Products/%31/` is `/products/1`. */
export function cacheTags({ req, route, exchange, visit }: Passage, { tags }: CacheRung): string {
  const parameter = (_match: string, name: string) => String(req.params?.[name] as string);
  const spelled = route.handler.paths.map((pattern) => pattern.replace(/:(\w+)/g, parameter));
  const paths = new Set([exchange.url.split('?', 1)[0]!, ...spelled]);
  const own = typeof tags === 'function' ? tags(req, visit.context) : tags;
  return [...paths].map((path) => packTags(path)).join('') + packTags(undefined, own);
}
