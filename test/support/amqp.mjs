// Flows and a network for the RabbitMQ tests.
import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { freePort } from './wait.mjs';

/** A broker, a consumer whose deliveries go to `to` and whose samples go to a probe, and an ack node. */
export const consuming = (url, settings, to = ['got'], broker = {}) => [
  { id: 'broker', type: 'headroom-broker', url, ...broker },
  { id: 'consumer', type: 'headroom-consumer', broker: 'broker', interval: 0.2, ...settings, wires: [to, ['samples']] },
  { id: 'ack', type: 'headroom-ack', wires: [] },
];

/** A broker and a publisher whose output goes to the probe `confirmed`. */
export const publishing = (url, settings, broker = {}) => [
  { id: 'broker', type: 'headroom-broker', url, ...broker },
  { id: 'publisher', type: 'headroom-publisher', broker: 'broker', wires: [['confirmed']], ...settings },
];

/** The numbers from `from`, `count` of them. */
export const numbers = (count, from = 0) => Array.from({ length: count }, (_, index) => from + index);

export const script = (id, func, ...wires) => ({ id, type: 'function', func, outputs: wires.length, wires });

/**
 * Passes connections on to a loopback port, until it is told to freeze or cut those that it has, or to go down. With
 * `record`, `sent` gathers the chunks that its clients send. With `cutAt`, it cuts the first connection that sends this text.
 */
export async function relay(t, port, { record = false, cutAt } = {}) {
  let hasCut = false;
  const sent = [];
  const sockets = new Set();
  const server = createServer((client) => {
    if (record) client.on('data', (chunk) => sent.push(chunk));
    const cutOnce = (chunk) => {
      if (hasCut || !chunk.includes(cutAt)) return;
      hasCut = true;
      client.destroy();
    };
    if (cutAt) client.on('data', cutOnce);
    const pair = [client, connect(port, '127.0.0.1')];
    for (const [side, socket] of pair.entries()) {
      sockets.add(socket.setNoDelay().on('error', () => {}));
      socket.on('close', () => sockets.delete(socket) && pair[1 - side].destroy()).pipe(pair[1 - side]);
    }
  });
  const ownPort = await freePort();
  const up = () => once(server.listen(ownPort, '127.0.0.1'), 'listening');
  await up();
  const cut = () => sockets.forEach((socket) => socket.destroy());
  const down = () => server.close() && cut();
  t.after(down);
  return {
    url: `amqp://127.0.0.1:${ownPort}`,
    down,
    up,
    sockets,
    sent,
    cut,
    hasCut: () => hasCut,
    freeze: () => sockets.forEach((socket) => socket.unpipe()),
  };
}
