import { once } from 'node:events';
import { connect, createServer, type AddressInfo, type Socket } from 'node:net';

/** A way to a Redis on loopback that a test can cut, so that one instance loses it and the others do not. */
export async function cableTo({ port }: { port: number }) {
  const sockets = new Set<Socket>();
  const silent = new WeakSet<Socket>();
  let whole = true;
  let cutsAt: string | undefined;
  const cut = () => {
    whole = false;
    cutsAt = undefined;
    for (const socket of sockets) socket.destroy();
  };
  const server = createServer({ noDelay: true }, (near) => {
    if (!whole) return void near.destroy();
    const far = connect({ port, host: '127.0.0.1', noDelay: true });
    for (const socket of [near, far]) {
      sockets.add(socket);
      socket.on('error', () => {});
      socket.on('close', () => {
        sockets.delete(socket);
        near.destroy();
        far.destroy();
      });
    }
    near.on('data', (bytes) =>
      cutsAt && bytes.includes(cutsAt) ? cut() : silent.has(near) || far.write(bytes),
    );
    far.on('data', (bytes) => silent.has(far) || near.write(bytes));
  });
  await once(server.listen(0, '127.0.0.1').unref(), 'listening');
  return {
    url: `redis://127.0.0.1:${(server.address() as AddressInfo).port}`,
    cut,
    /** Cuts it just before a command that holds `text` gets through. */
    cutAt: (text: string) => void (cutsAt = text),
    /** The connections that are open now carry nothing more, and are not told. New ones work. */
    silence: () => sockets.forEach((socket) => silent.add(socket)),
    mend: () => void (whole = true),
  };
}
