/**
 * The socket beneath amqplib, for what amqplib does not offer: headers as they were sent, and writes in batches. Node
 * announces the socket on a diagnostics channel; before 22.17 it does so only for connections without TLS.
 */
import { subscribe, unsubscribe } from 'node:diagnostics_channel';
import type { Socket } from 'node:net';
import type { ChannelModel, Message } from 'amqplib';
import { HeaderScanner } from './header-scanner';

const NEW_SOCKET = 'net.client.socket';

interface Wire {
  socket: Socket;
  /** It is dropped after an error. amqplib's headers are then used, and are refused if it may have rounded a number. */
  scanner: HeaderScanner | undefined;
}

const wires = new WeakMap<ChannelModel, Wire>();
const tables = new WeakMap<Message, Buffer>();

/** `connect` must make its socket before it returns. */
export async function watchSocket(connect: () => Promise<ChannelModel>): Promise<ChannelModel> {
  let socket: Socket | undefined;
  const note = (event: unknown): void => void ({ socket } = event as { socket: Socket });
  subscribe(NEW_SOCKET, note);
  const connecting = connect();
  unsubscribe(NEW_SOCKET, note);

  if (!socket) return connecting;
  const model = await keepHandshakeText(socket, connecting);
  const wire: Wire = { socket, scanner: new HeaderScanner() };
  // amqplib reads on 'readable', so this listener takes nothing away, and sees each chunk just before amqplib does.
  socket.on('data', (chunk: Buffer) => {
    try {
      wire.scanner?.scan(chunk);
    } catch {
      wire.scanner = undefined;
    }
  });
  wires.set(model, wire);
  return model;
}

/** amqplib drops the reason with which a broker ends a handshake. The error gets what it sent as `handshakeText`. */
async function keepHandshakeText(socket: Socket, connecting: Promise<ChannelModel>): Promise<ChannelModel> {
  let handshakeText = '';
  const note = (chunk: Buffer): void => void (handshakeText += chunk.toString());
  // Without a 'readable' listener, the 'data' listener would take the bytes away from amqplib.
  const holdBack = (): void => {};
  socket.on('readable', holdBack).on('data', note);
  try {
    return await connecting;
  } catch (error) {
    throw Object.assign(error as Error, { handshakeText });
  } finally {
    socket.off('data', note).off('readable', holdBack);
  }
}

/** Keeps the bytes of a message's headers for as long as the message lives. Call it as the message arrives. */
export function captureHeaders(model: ChannelModel, message: Message): void {
  if (!hasHeaders(message)) return;
  const { consumerTag = '', deliveryTag } = message.fields;
  const table = wires.get(model)?.scanner?.take(consumerTag, deliveryTag);
  if (table) tables.set(message, table);
}

/** amqplib publishes an empty table where there are no headers, so most messages have one. */
export function hasHeaders({ properties }: Message): boolean {
  for (const _name in properties.headers) return true;
  return false;
}

export function capturedHeaders(message: Message): Buffer | undefined {
  return tables.get(message);
}

/**
 * amqplib makes a system call for each message, which is most of what a small message costs. The returned function,
 * called after publishing, has all that was published in this turn of the event loop written together.
 */
export function writeInBatches(model: ChannelModel): () => void {
  const socket = wires.get(model)?.socket;
  if (!socket) return () => {};
  const uncork = (): void => socket.uncork();
  // amqplib stops when the socket's buffer is full, and goes on within its own 'drain' listener.
  socket.prependListener('drain', () => {
    socket.cork();
    process.nextTick(uncork);
  });
  return () => {
    if (socket.writableCorked) return;
    socket.cork();
    // amqplib writes in an immediate that it sets in the next tick. This one is set after it.
    process.nextTick(() => setImmediate(uncork));
  };
}
