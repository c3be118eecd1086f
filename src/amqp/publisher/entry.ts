/** A message that waits to be confirmed, in memory and as a record of the store. */
import { deserialize, serialize } from 'node:v8';
import type { Part } from '../../disk/batch';
import type { ListName } from '../../disk/protocol';
import { decodeMessage, encodeMessage } from '../../disk/stored-message';
import type { Message } from '../../messages';
import { isRecord } from '../../values';
import type { Outgoing } from '../../messages/queue';

export interface Published {
  outgoing: Outgoing;
  /** What is passed on when it is confirmed. */
  msg: Message;
}

export interface OutboxEntry extends Published {
  /** Orders the messages, in memory and on disk. */
  position: number;
  /** It is a delivery that its own queue still has, so it needs no copy. */
  isUnacked: boolean;
  /** The list of its lane. */
  list: ListName;
  /** The list that holds its record. */
  storedIn: ListName | undefined;
  /** Completes the node's input message. An entry that was read from the disk has none. */
  done: ((failure?: string) => void) | undefined;
}

/** The most that one publisher's messages may take while they wait to be written or confirmed. */
export const MAX_MEMORY_BYTES = 512 * 2 ** 20;

/** The least memory that a waiting message takes beside its body. It limits a flood of tiny messages to a million or two. */
const OVERHEAD_BYTES = 300;

export function memoryOf({ content }: Outgoing): number {
  return content.length + OVERHEAD_BYTES;
}

/** A stored message follows the node's present settings, so it can be sent when a wrong setting is corrected. */
export function followSettings(outgoing: Outgoing, options: { fixedKey: string; isBroadcast: boolean }): void {
  if (options.fixedKey) outgoing.routingKey = options.fixedKey;
  if (options.isBroadcast) outgoing.properties.mandatory = false;
}

/** A payload that is the body is not stored twice. */
type Attachment = [msg: Message, payloadIs?: 'text' | 'bytes'];

export function encodePublished({ outgoing: { routingKey, properties, content }, msg }: Published): Part[] {
  const { payload } = msg;
  const isSameBytes = Buffer.isBuffer(payload) && Buffer.isBuffer(content) && payload.equals(content);
  const payloadIs = isSameBytes ? 'bytes' : payload === content ? 'text' : undefined;
  const kept: Message = { ...msg };
  if (payloadIs) kept.payload = undefined;
  // An `http in` node's request and response hold a socket.
  if (kept.res !== undefined) kept.req = kept.res = undefined;
  // Each part of a split delivery would bring the whole body.
  if (kept.parts !== undefined && isRecord(kept.amqp)) kept.amqp = { ...kept.amqp, original: undefined };

  const attachment = serializeIfData([kept, payloadIs]) ?? serialize([onlyData(kept), payloadIs]);
  return encodeMessage({ routingKey, properties: { ...properties }, content, attachment });
}

export function decodePublished(record: Buffer): Published {
  const { routingKey, properties, content, attachment } = decodeMessage(record);
  const [msg, payloadIs] = readAttachment(attachment);
  if (payloadIs) msg.payload = payloadIs === 'text' ? content.toString() : Buffer.from(content);
  return { outgoing: { routingKey, properties, content }, msg };
}

function readAttachment(attachment: Uint8Array | undefined): Attachment {
  try {
    return deserialize(attachment!) as Attachment;
  } catch {
    // The message is still published if the disk has damaged the rest of `msg`.
    return [{}, 'bytes'];
  }
}

function onlyData(msg: Message): Message {
  return Object.fromEntries(Object.entries(msg).filter(([, value]) => serializeIfData(value)));
}

/** Functions and sockets cannot be serialized. */
function serializeIfData(value: unknown): Buffer | undefined {
  try {
    return serialize(value);
  } catch {
    return undefined;
  }
}
