/** A waiting message as the outbox holds it: what is to be published, and the `msg` to pass on when that is confirmed. */
import { deserialize, serialize } from 'node:v8';
import type { Options } from 'amqplib';
import type { Message } from '../../messages';
import { isRecord } from '../../values';
import type { Outgoing } from '../outgoing';
import type { Content } from '../outgoing-body';

export interface Stored {
  outgoing: Outgoing;
  msg: Message;
}

/** Where the payload is the body, it is not stored twice. */
type Fields = [routingKey: string, properties: Options.Publish, content: Content, msg: Message, isPayload: boolean];

export function storedBytes({ outgoing: { routingKey, properties, content }, msg }: Stored): Buffer {
  const { payload } = msg;
  const isPayload =
    Buffer.isBuffer(payload) && Buffer.isBuffer(content) ? payload.equals(content) : payload === content;
  const kept: Message = { ...msg };
  if (isPayload) kept.payload = undefined;
  // An `http in` node's, which hold a socket.
  if (kept.res !== undefined) kept.req = kept.res = undefined;
  // Each part of a split delivery would bring the whole body.
  if (kept.parts !== undefined && isRecord(kept.amqp)) kept.amqp = { ...kept.amqp, original: undefined };
  try {
    return serialize([routingKey, properties, content, kept, isPayload] satisfies Fields);
  } catch {
    const data = Object.fromEntries(Object.entries(kept).filter(([, value]) => isData(value)));
    return serialize([routingKey, properties, content, data, isPayload] satisfies Fields);
  }
}

export function readStored(bytes: Buffer): Stored {
  const [routingKey, properties, content, msg, isPayload] = deserialize(bytes) as Fields;
  if (isPayload) msg.payload = typeof content === 'string' ? content : Buffer.from(content);
  return { outgoing: { routingKey, properties, content }, msg };
}

function isData(value: unknown): boolean {
  try {
    return serialize(value).length > 0;
  } catch {
    return false;
  }
}
