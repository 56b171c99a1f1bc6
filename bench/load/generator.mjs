// The actor that sends load. It only ever connects to loopback.
export { closedLoop } from './closed-loop.mjs';
export { fetchLoop, webSocketLoop } from './library-loops.mjs';
export { openConnections, openLoop } from './open-loop.mjs';
