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
