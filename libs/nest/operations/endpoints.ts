import type { Registry } from 'prom-client';
import { writeAnswer, type Answer } from '../answers/answer.js';
import { problem } from '../answers/problem.js';
import type { EndpointCall } from '../gate/endpoint.js';
import { answerAdmin } from './admin/admin-api.js';
import { dashboardPage } from './dashboard-page.js';
import type { Desk } from './desk.js';
import { TokenCheck } from './token-check.js';

const ONLY_GET = problem({ status: 405, detail: 'Use GET.', headers: { allow: 'GET, HEAD' } });

const reads = ({ req }: EndpointCall) => req.method === 'GET' || req.method === 'HEAD';

async function scrape(registry: Registry): Promise<Answer> {
  const headers = { 'content-type': registry.contentType, 'cache-control': 'no-store' };
  return { status: 200, headers, body: Buffer.from(await registry.metrics()) };
}

/** Puts the dashboard, the admin API and the metrics page on the gate. Returns the function that cleans up. */
export function mountEndpoints(desk: Desk, token: string, registry: Registry): () => Promise<void> {
  const { gate, options } = desk.runtime;
  const check = new TokenCheck(token);
  const behindToken =
    (answer: (call: EndpointCall) => Answer | Promise<Answer>) => async (call: EndpointCall) => {
      if (check.admits(call)) writeAnswer(call.res, await answer(call));
    };
  gate.mount({
    path: options.metrics.path,
    exact: true,
    serve: behindToken((call) => (reads(call) ? scrape(registry) : ONLY_GET)),
  });
  gate.mount({ path: `${options.admin.path}/api`, serve: behindToken((call) => answerAdmin(desk, call)) });
  gate.mount({
    path: options.admin.path,
    exact: true,
    serve: async (call) => writeAnswer(call.res, reads(call) ? await dashboardPage(call.req) : ONLY_GET),
  });
  return () => check.close();
}
