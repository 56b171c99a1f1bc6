import type { IncomingMessage, ServerResponse } from 'node:http';

export interface EndpointCall {
  req: IncomingMessage;
  res: ServerResponse;
  /** What follows the endpoint's own path: `''`, `'/'` or `'/api/state'`. Not decoded. */
  subpath: string;
  query: URLSearchParams;
  /** Calls back with the caller's address under the app's trust-proxy setting. The body is gone by then. */
  withAddress(then: (address: string) => void): void;
}

/** Something of ours that is served at the gate, ahead of the framework and of the app's guards. */
export interface Endpoint {
  path: string;
  /** Only the path itself, not what is under it. */
  exact?: boolean;
  /** For the app's own callers: it waits its turn under overload, and gets the app's CORS headers. */
  public?: boolean;
  serve(call: EndpointCall): void | Promise<void>;
}

/** Our endpoints. The longest path that matches wins. */
export class Endpoints {
  private mounted: Endpoint[] = [];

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
}
