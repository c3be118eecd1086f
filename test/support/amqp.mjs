// Flows and a network for the RabbitMQ tests.
import { once } from 'node:events';
import { connect, createServer } from 'node:net';

/** A broker, a consumer whose deliveries go to `to` and whose samples go to a probe, and an ack node. */
export const consuming = (url, settings, to = ['got'], broker = {}) => [
  { id: 'broker', type: 'headroom-broker', url, ...broker },
  { id: 'consumer', type: 'headroom-consumer', broker: 'broker', interval: 0.2, ...settings, wires: [to, ['samples']] },
  { id: 'ack', type: 'headroom-ack', wires: [] },
];

export const script = (id, func, ...wires) => ({ id, type: 'function', func, outputs: wires.length, wires });

/** Passes connections on to a loopback port, until it is told to freeze or cut those that it has. */
export async function relay(t, port) {
  const sockets = new Set();
  const server = createServer((client) => {
    const pair = [client, connect(port, '127.0.0.1')];
    for (const [side, socket] of pair.entries()) {
      sockets.add(socket.setNoDelay().on('error', () => {}));
      socket.on('close', () => sockets.delete(socket) && pair[1 - side].destroy()).pipe(pair[1 - side]);
    }
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const cut = () => sockets.forEach((socket) => socket.destroy());
  t.after(() => server.close() && cut());
  return {
    url: `amqp://127.0.0.1:${server.address().port}`,
    sockets,
    cut,
    freeze: () => sockets.forEach((socket) => socket.unpipe()),
  };
}
