/** From a flow's message to what is published. */
import type { Options } from 'amqplib';
import type { Message } from '../messages';
import { describe, isRecord, parseNumber } from '../values';
import { publishedHeaders } from './headers';
import type { Original } from './incoming';
import { DIRECT_REPLY_TO, type Outgoing } from '../messages/queue';
import { encodeBody, encodeDeliveredBody } from './outgoing-body';

export interface OutgoingOptions {
  /** `queue`: one must take the message. `broadcast`: none need. `reply`: to whoever sent the delivery. */
  destination: 'queue' | 'broadcast' | 'reply';
  /** Empty for `msg.topic`. */
  routingKey: string;
  slashesToDots: boolean;
  persistent: boolean;
}

/** AMQP gives the length of a short string one byte. */
const SHORT_BYTES = 255;

const TEXTS = ['contentType', 'contentEncoding', 'correlationId', 'replyTo', 'messageId', 'type', 'userId', 'appId'];
/** Each with its highest value. RabbitMQ lets a message live for ten years. */
const WHOLE_NUMBERS = Object.entries({ priority: 255, timestamp: 2 ** 64, expiration: 315_360_000_000 });

/** Throws if the message cannot be published, so that it fails alone. */
export function outgoingOf(msg: Message, options: OutgoingOptions): Outgoing {
  const envelope = isRecord(msg.amqp) ? msg.amqp : undefined;
  const original = envelope?.token === undefined ? undefined : ((envelope.original ?? {}) as Original);
  const properties = envelope?.properties == null ? {} : readProperties(envelope.properties, original);
  const body = original ? encodeDeliveredBody(msg.payload, properties, original) : encodeBody(msg.payload, properties);
  const routingKey = options.destination === 'reply' ? takeReplyAddress(properties) : routingKeyOf(msg, options);

  properties.contentType = body.contentType;
  properties.contentEncoding = body.contentEncoding;
  properties.persistent = options.persistent;
  // The broker returns a mandatory direct reply as unroutable, although it arrives.
  properties.mandatory = options.destination === 'queue' && !routingKey.startsWith(DIRECT_REPLY_TO);
  return { routingKey, content: body.content, properties };
}

/** Why the broker returned a message, with the setting to change first. */
export function explainReturn({ exchange, routingKey }: { exchange: string; routingKey: string }): string {
  return exchange
    ? `Bind a queue, or check Routing key, since it is unroutable: exchange "${exchange}" has no route for "${routingKey}"`
    : `Check Routing key or msg.topic, since it is unroutable: there is no queue "${routingKey}"`;
}

/** The routing key of every message, or nothing if each has its own. */
export function fixedRoutingKey(options: OutgoingOptions): string {
  return routingKeyOf({}, options);
}

function routingKeyOf({ topic }: Message, { routingKey, slashesToDots }: OutgoingOptions): string {
  const key = routingKey || shortText(topic ?? '', 'msg.topic');
  return slashesToDots ? key.replaceAll('/', '.') : key;
}

/** A reply keeps its request's correlation id, but not what belongs to the request alone. */
function takeReplyAddress(properties: Options.Publish): string {
  const { replyTo } = properties;
  if (!replyTo) throw new Error("Keep the request's msg.amqp on the way: msg.amqp.properties.replyTo is missing");
  properties.replyTo = properties.expiration = properties.messageId = undefined;
  return replyTo;
}

/** Checked here, because the broker answers a bad property by closing the channel. */
function readProperties(given: unknown, original: Original | undefined): Options.Publish {
  const where = 'msg.amqp.properties';
  if (!isRecord(given)) throw new Error(`${where} must be an object, but is ${describe(given)}`);
  const properties: Record<string, unknown> = {};
  for (const key of TEXTS) {
    if (given[key] != null) properties[key] = shortText(given[key], `${where}.${key}`);
  }
  for (const [key, max] of WHOLE_NUMBERS) {
    if (given[key] == null) continue;
    const value = parseNumber(given[key]) ?? NaN;
    if (!Number.isInteger(value) || value < 0 || value > max) {
      throw new Error(`${where}.${key} must be a whole number from 0 to ${max}, but is ${describe(given[key])}`);
    }
    properties[key] = value;
  }
  if (given.headers != null) properties.headers = publishedHeaders(given.headers, original?.headers);
  // The broker refuses the id of another user.
  if (original) properties.userId = undefined;
  return properties;
}

function shortText(value: unknown, where: string): string {
  const text = typeof value === 'number' || typeof value === 'bigint' ? String(value) : value;
  if (typeof text === 'string' && Buffer.byteLength(text) <= SHORT_BYTES) return text;
  throw new Error(`${where} must be text of at most ${SHORT_BYTES} bytes, but is ${describe(value)}`);
}
