// An actor that stands for the distance to a server on loopback.
import { once } from 'node:events';
import { connect, createServer } from 'node:net';

export async function start({ port, delayMs }) {
  const proxy = createServer({ noDelay: true }, (near) => {
    const far = connect({ port, host: '127.0.0.1', noDelay: true });
    near.pipe(far);
    far.on('data', (chunk) => setTimeout(() => near.write(chunk), delayMs));
    near.on('error', () => far.destroy());
    far.on('error', () => near.destroy());
  });
  await once(proxy.listen(0, '127.0.0.1'), 'listening');
  return { port: proxy.address().port };
}
