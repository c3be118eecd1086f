/** A waiting message as the outbox holds it: what is to be published, and the `msg` to pass on when that is confirmed. */
import { deserialize, serialize } from 'node:v8';
import type { Options } from 'amqplib';
import type { Message } from '../../messages';
import { isRecord } from '../../values';
import type { Outgoing } from '../outgoing';

export interface Stored {
  outgoing: Outgoing;
  msg: Message;
}

/** Where the payload is the body, it is not stored twice. */
type PayloadPlace = 'text' | 'buffer' | 'msg';
type Fields = [routingKey: string, properties: Options.Publish, content: Buffer, msg: Message, payload: PayloadPlace];

export function storedBytes({ outgoing: { routingKey, properties, content }, msg }: Stored): Buffer {
  const place = placeOf(msg, content);
  const kept: Message = { ...msg };
  if (place !== 'msg') kept.payload = undefined;
  // An `http in` node's, which hold a socket.
  if (kept.res !== undefined) kept.req = kept.res = undefined;
  // Each part of a split delivery would bring the whole body.
  if (kept.parts !== undefined && isRecord(kept.amqp)) kept.amqp = { ...kept.amqp, original: undefined };
  try {
    return serialize([routingKey, properties, content, kept, place] satisfies Fields);
  } catch {
    const data = Object.fromEntries(Object.entries(kept).filter(([, value]) => isData(value)));
    return serialize([routingKey, properties, content, data, place] satisfies Fields);
  }
}

export function readStored(bytes: Buffer): Stored {
  const [routingKey, properties, content, msg, place] = deserialize(bytes) as Fields;
  if (place !== 'msg') msg.payload = place === 'text' ? content.toString() : Buffer.from(content);
  return { outgoing: { routingKey, properties, content }, msg };
}

function placeOf({ payload, amqp }: Message, content: Buffer): PayloadPlace {
  if (Buffer.isBuffer(payload)) return payload.equals(content) ? 'buffer' : 'msg';
  // A delivery's body may be in another character set, or compressed.
  return typeof payload === 'string' && (amqp === undefined || payload === content.toString()) ? 'text' : 'msg';
}

function isData(value: unknown): boolean {
  try {
    return serialize(value).length > 0;
  } catch {
    return false;
  }
}
