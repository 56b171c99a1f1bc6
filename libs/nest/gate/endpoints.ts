import type { IncomingMessage, ServerResponse } from 'node:http';
import { messageOf } from '../../core/config/config-error.js';
import type { SpillwayEvents } from '../../core/events/spillway-events.js';
import { writeAnswer } from '../answers/answer.js';
import { problem } from '../answers/problem.js';
import type { Callers } from '../callers/callers.js';
import type { FrameworkRequest } from '../platform/platform.js';
import type { Endpoint } from './endpoint.js';
import type { Dispatch, Exchange } from './exchange.js';

/** Finds and serves our endpoints. The longest path that matches wins. */
export class Endpoints {
  private mounted: Endpoint[] = [];

  constructor(
    private readonly callers: Callers,
    private readonly events: SpillwayEvents,
    private readonly gate: {
      open(req: IncomingMessage, res: ServerResponse, dispatch: Dispatch): Exchange;
      queue(exchange: Exchange): void;
    },
  ) {}

  mount(endpoint: Endpoint): void {
    this.mounted = [...this.mounted, endpoint].toSorted((a, b) => b.path.length - a.path.length);
  }

  find(url: string): Endpoint | undefined {
    for (const endpoint of this.mounted) {
      if (url.charCodeAt(1) !== endpoint.path.charCodeAt(1) || !url.startsWith(endpoint.path)) continue;
      const rest = url.slice(endpoint.path.length);
      if ((endpoint.exact ? /^\/?(\?|$)/ : /^([/?]|$)/).test(rest)) return endpoint;
    }
    return undefined;
  }

  serve(endpoint: Endpoint, req: IncomingMessage, res: ServerResponse, dispatch: Dispatch): void {
    const [path = '', search] = req.url!.split(/\?(.*)/s);
    const throughCors = (exchange: Exchange, then: (req: FrameworkRequest) => void) => {
      exchange.afterCors = (frameworkRequest, responder) => {
        for (const [name, value] of Object.entries(responder.headers())) res.setHeader(name, value!);
        then(frameworkRequest);
      };
      dispatch(req, res);
    };
    const withAddress = (then: (address: string) => void) =>
      throughCors(this.gate.open(req, res, dispatch), (seen) => then(this.callers.addressOf(seen)));
    const run = async () => {
      try {
        await endpoint.serve({
          req,
          res,
          subpath: path.slice(endpoint.path.length),
          query: new URLSearchParams(search),
          withAddress,
        });
      } catch (error) {
        this.events.noticeOnce('error', `${endpoint.path} failed: ${messageOf(error)}`, endpoint.path);
        writeAnswer(res, problem({ status: 500, detail: 'The request could not be served.' }));
      }
    };
    if (!endpoint.public) return void run();

    const start = () => {
      if (exchange.rung === 'refused') dispatch(req, res);
      else if (req.headers.origin === undefined) void run();
      else throughCors(exchange, () => void run());
    };
    const exchange = this.gate.open(req, res, start);
    exchange.streamed = true;
    this.gate.queue(exchange);
  }
}
