/** A message as a record of the store. Local queues and outboxes hold the same format. */
import { deserialize, serialize } from 'node:v8';
import type { Content } from '../messages/queue';
import type { Failure } from '../work/source';
import { partsOf, type Part } from './batch';

export interface StoredMessage {
  routingKey: string;
  properties: Record<string, unknown>;
  content: Content;
  /**
   * `timestamp` is when it was parked or is due, in milliseconds since 1970. A message that keeps its place while it
   * waits for a retry has `waitsUntil`, in the store's time.
   */
  failure?: Failure & { timestamp?: number; waitsUntil?: number };
  /** What an outbox keeps beside the message. */
  attachment?: Uint8Array;
}

export interface ReadMessage extends StoredMessage {
  content: Buffer;
  defect?: string;
}

type Head = [routingKey: string, properties: Record<string, unknown>, failure: StoredMessage['failure'] | null];

/** JSON is several times as fast as V8's format, but only V8's keeps the buffers that headers may hold. */
export function encodeMessage({ routingKey, properties, content, failure, attachment }: StoredMessage): Part[] {
  const { headers } = properties;
  const head: Head = [routingKey, headers ? { ...properties, headers: undefined } : properties, failure ?? null];
  const parts: Part[] = [JSON.stringify(head), content];
  if (headers || attachment) parts.push(headers ? serialize(headers) : '', attachment ?? '');
  return parts;
}

/** A record that the disk has damaged becomes a message of its raw bytes, so that it stops no other and is not lost. */
export function decodeMessage(record: Buffer): ReadMessage {
  try {
    const [head, content, headers, attachment] = partsOf(record);
    const [routingKey, properties, failure] = JSON.parse(head.toString()) as Head;
    if (headers?.length) properties.headers = deserialize(headers);
    return { routingKey, properties, content, failure: failure ?? undefined, attachment };
  } catch {
    return { routingKey: '', properties: {}, content: record, defect: 'its record on the disk is damaged' };
  }
}
