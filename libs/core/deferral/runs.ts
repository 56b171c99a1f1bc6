import type { Sealer } from './sealer.js';
import type { QueueStore } from './store.js';
import { sealMessage, type StoredResponse } from './stored.js';

/** Half of the grace that the ledger gives a lapsed lease. */
const RENEW_MS = 2000;

/** A request that is running under the ledger's lease. The first of these calls ends it. */
export interface Run {
  finish(response: StoredResponse): Promise<void>;
  interrupt(reason: string): Promise<void>;
}

/** Keeps the leases of this instance's runs, and records how each ends. */
export class Runs {
  constructor(
    private readonly store: QueueStore,
    private readonly sealer: Sealer,
    private readonly maxBodyBytes: number,
  ) {}

  keep(id: string, runner: string): Run {
    const { store } = this;
    const renew = () => {
      if (store.link.state === 'closed') clearInterval(timer);
      store
        .inBackground((client) => store.ledger.step(client, { id, step: 'renew', runner }))
        .catch(() => {});
    };
    const timer = setInterval(renew, RENEW_MS).unref();
    let ended = false;
    const end = async (record: () => Promise<unknown>) => {
      if (ended) return;
      ended = true;
      await record();
      clearInterval(timer);
    };
    return {
      finish: (response) => end(() => store.insist({ id, step: 'finish' }, this.seal(id, response))),
      interrupt: (reason) => end(() => store.insist({ id, step: 'interrupt', runner, reason })),
    };
  }

  private seal(id: string, response: StoredResponse): Buffer {
    const fits = response.body.length <= this.maxBodyBytes;
    const kept = fits ? response : { ...response, body: Buffer.alloc(0), bodyOmitted: true as const };
    return sealMessage(this.sealer, 'result', id, kept);
  }
}
