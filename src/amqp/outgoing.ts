/** From a flow's message to what is published. */
import type { Options } from 'amqplib';
import type { Message } from '../messages';
import { describe, isRecord, parseNumber } from '../values';
import { encode, isJsonType } from './body';

export interface Outgoing {
  routingKey: string;
  content: Buffer;
  properties: Options.Publish;
}

export interface OutgoingOptions {
  /** Empty for `msg.topic`. */
  routingKey: string;
  persistent: boolean;
}

/** AMQP gives the length of a short string one byte. */
const SHORT_BYTES = 255;

const TEXTS = ['contentType', 'contentEncoding', 'correlationId', 'replyTo', 'messageId', 'type', 'userId', 'appId'];
const WHOLE_NUMBERS = Object.entries({ priority: 255, timestamp: Number.MAX_SAFE_INTEGER, expiration: 2 ** 32 - 1 });

export function outgoingOf(msg: Message, { routingKey, persistent }: OutgoingOptions): Outgoing {
  const { content, contentType } = encode(msg.payload);
  const properties: Options.Publish = { contentType, persistent, mandatory: true };
  if (isRecord(msg.amqp) && msg.amqp.properties != null) {
    const given = readProperties(msg.amqp.properties);
    if (msg.amqp.token !== undefined) {
      // A delivery that is passed on: the broker refuses another's user id, and a decoded body is encoded afresh.
      delete given.userId;
      if (!(msg.payload instanceof Uint8Array)) delete given.contentEncoding;
      const relabel = isJsonType(contentType) !== isJsonType(given.contentType);
      if (relabel && !(msg.payload instanceof Uint8Array)) delete given.contentType;
    }
    Object.assign(properties, given);
  }
  return { routingKey: routingKey || shortText(msg.topic ?? '', 'msg.topic'), content, properties };
}

/** Checked here, because the broker answers a bad property by failing every message on the channel. */
function readProperties(given: unknown): Options.Publish {
  const where = 'msg.amqp.properties';
  if (!isRecord(given)) throw new Error(`${where} must be an object, but is ${describe(given)}`);
  const properties: Record<string, unknown> = {};
  for (const key of TEXTS) {
    if (given[key] != null) properties[key] = shortText(given[key], `${where}.${key}`);
  }
  for (const [key, most] of WHOLE_NUMBERS) {
    if (given[key] == null) continue;
    const value = parseNumber(given[key]) ?? NaN;
    if (!Number.isInteger(value) || value < 0 || value > most) {
      throw new Error(`${where}.${key} must be a whole number from 0 to ${most}, but is ${describe(given[key])}`);
    }
    properties[key] = value;
  }
  if (given.headers != null) {
    if (!isRecord(given.headers))
      throw new Error(`${where}.headers must be an object, but is ${describe(given.headers)}`);
    properties.headers = { ...given.headers };
  }
  return properties;
}

function shortText(value: unknown, where: string): string {
  const text = typeof value === 'number' ? String(value) : value;
  if (typeof text === 'string' && Buffer.byteLength(text) <= SHORT_BYTES) return text;
  throw new Error(`${where} must be text of at most ${SHORT_BYTES} bytes, but is ${describe(value)}`);
}
