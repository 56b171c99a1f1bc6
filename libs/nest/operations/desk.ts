import type { Insight } from '../../core/insight/insight.js';
import type { AuditTrail } from '../../core/policy/audit-trail.js';
import type { LivePolicy } from '../../core/policy/live-policy.js';
import type { OverrideBook } from '../../core/policy/override-book.js';
import type { PolicyFile } from '../../core/policy/policy-file.js';
import type { Store } from '../../core/policy/store/store.js';
import type { SpillwayRuntime } from '../runtime.js';

/** Everything that the admin API and the metrics read or change. */
export interface Desk {
  runtime: SpillwayRuntime;
  store: Store;
  policy: LivePolicy;
  file: PolicyFile | undefined;
  book: OverrideBook;
  audit: AuditTrail;
  insight: Insight;
}
