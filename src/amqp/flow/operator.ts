/** What an operator sees of a parked message, and how an edit becomes a body. */
import { isUtf8 } from 'node:buffer';
import { types } from 'node:util';
import { reasonOf, shorten } from '../../values';
import type { FailedMessage, ParkedMessages, QueueMessage } from '../../work/source';
import { isCompressed, withUtf8, type ContentLabels } from '../content-type';
import { readQueueMessage, type BodyFormat } from '../incoming';
import { bytesOf } from '../../messages/queue';
import { encodeDeliveredBody } from '../outgoing-body';
import { readLeniently } from './deliveries';

export interface Summary {
  id: string;
  reason: string;
  attempts: number;
  routingKey: string;
  timestamp: number | undefined;
  preview: string;
}

export interface Details extends Omit<Summary, 'preview'> {
  answer: string | undefined;
  exchange: string;
  properties: Record<string, unknown>;
}

const PREVIEW_LENGTH = 200;

export async function summaryOf({ id, reason, attempts, timestamp, message }: FailedMessage): Promise<Summary> {
  const { content, properties, routingKey } = message;
  const text = isCompressed(properties) ? await textOf(message) : content.toString('utf8', 0, 4 * PREVIEW_LENGTH + 1);
  return {
    id,
    reason,
    attempts,
    routingKey,
    timestamp,
    preview: shorten(text ?? `${content.length} bytes`, PREVIEW_LENGTH),
  };
}

/** The payload is what the flow would get, or else the bytes. */
export async function detailsOf(
  parked: FailedMessage,
  format: BodyFormat,
): Promise<{ details: Details; payload: unknown }> {
  const { message, ...failure } = parked;
  const { payload, properties } = await readLeniently(message, format);
  const { routingKey, exchange } = message;
  return { details: { ...failure, answer: failure.answer, routingKey, exchange, properties }, payload };
}

/** The whole body, inflated and decoded, if it is text. */
export async function textOf(message: QueueMessage): Promise<string | undefined> {
  const { payload } = await readLeniently(message, 'text');
  if (typeof payload === 'string') return payload;
  return isUtf8(message.content) ? message.content.toString() : undefined;
}

/**
 * Text is taken as the new body itself, so that broken JSON can be corrected. Any other payload is encoded as a publisher
 * would encode it. A body that the consumer could not read is refused.
 */
export async function editParked(
  parked: ParkedMessages,
  id: string,
  payload: unknown,
  format: BodyFormat,
): Promise<void> {
  const { message } = await parked.read(id);
  const labels = message.properties as ContentLabels;
  const { original } = await readLeniently(message, types.isUint8Array(payload) ? 'buffer' : format);
  const { content, contentType, contentEncoding } =
    typeof payload === 'string'
      ? {
          content: payload,
          contentType: labels.contentType && withUtf8(labels.contentType),
          contentEncoding: undefined,
        }
      : encodeDeliveredBody(payload, labels, original);
  const change = { content: bytesOf(content), properties: { ...message.properties, contentType, contentEncoding } };
  try {
    await readQueueMessage({ ...message, ...change }, format);
  } catch (error) {
    throw new Error(`the new body cannot be read: ${reasonOf(error)}`);
  }
  await parked.edit(id, change);
}
