/** From a message that the broker sent to what a flow sees, or to an exact copy. */
import { isAscii } from 'node:buffer';
import { createHash } from 'node:crypto';
import { promisify, TextDecoder } from 'node:util';
import { unzip } from 'node:zlib';
import type { Message } from 'amqplib';
import { reasonOf } from '../values';
import type { QueueMessage } from '../work/source';
import { charsetOf, isCompressed, isJsonType, isTextType, otherEncodingOf, type ContentLabels } from './content-type';
import type { AmqpError } from './errors';
import { readTable, type FieldTable } from './field-table';
import { mayBeRounded, plainHeaders } from './headers';
import { readJson } from './json';
import { capturedHeaders, hasHeaders } from './wire';

export type BodyFormat = 'auto' | 'text' | 'json' | 'buffer';

/** `msg.amqp.original`: what lets a publisher tell that a message is untouched, and send it on as it came. */
export interface Original extends ContentLabels {
  /** The body as text, unless the payload is a buffer. */
  text?: string;
  /** Set if the payload was parsed from the text. */
  json?: true;
  /** The body as it came, unless that is the payload itself, or the text in UTF-8. */
  bytes?: Buffer;
  /** Of a payload that is an inflated buffer. */
  digest?: string;
  /** The headers, with their types. */
  headers?: FieldTable;
}

export interface Incoming {
  payload: unknown;
  properties: Record<string, unknown>;
  original: Original;
}

type Body = Omit<Incoming, 'properties'>;

/**
 * The most that is inflated or parsed as JSON. It is the largest message that RabbitMQ 4 takes by default. The objects
 * that are parsed from it can take 20 times as much memory.
 */
const MAX_DECODED_BYTES = 16 * 2 ** 20;
const TOO_LARGE = `${MAX_DECODED_BYTES / 2 ** 20} MB, which only Payload "A buffer" takes`;
const ROUNDED_HEADER = 'use Node 22.17 or later: over TLS this one cannot read a header above 2⁵³ exactly';

const inflate = promisify(unzip);
const decoders = new Map<string, TextDecoder>();

/** Fails if the body is not what it should be. A body that is compressed, or is long JSON, gives a promise. */
export function readQueueMessage(message: QueueMessage, format: BodyFormat): Incoming | Promise<Incoming> {
  const { content, properties, defect } = message;
  if (defect) throw new Error(defect);
  if (format === 'buffer') return withProperties({ payload: content, original: {} }, properties);
  const body = (isCompressed(properties) ? readCompressed : readBody)(content, properties, format);
  return body instanceof Promise
    ? body.then((read) => withProperties(read, properties))
    : withProperties(body, properties);
}

/** The message with its headers as they were sent. amqplib loses their types, and rounds large numbers. */
export function exactMessage(message: Message): QueueMessage {
  const { content, fields } = message;
  const properties = message.properties as unknown as Record<string, unknown>;
  const exact: QueueMessage = { content, exchange: fields.exchange, routingKey: fields.routingKey, properties };
  if (!hasHeaders(message)) return exact;
  try {
    const captured = capturedHeaders(message);
    if (captured) exact.properties = { ...properties, headers: readTable(captured) };
    else if (mayBeRounded(properties.headers)) exact.defect = ROUNDED_HEADER;
  } catch (error) {
    exact.defect = reasonOf(error);
  }
  return exact;
}

export function digestOf(bytes: Uint8Array): string {
  return createHash('sha256').update(bytes).digest('base64');
}

function withProperties({ payload, original }: Body, given: Record<string, unknown>): Incoming {
  const { contentType, contentEncoding, headers } = given as ContentLabels & { headers?: FieldTable };
  const properties = { ...given };
  if (contentType !== undefined) original.contentType = contentType;
  if (contentEncoding !== undefined) original.contentEncoding = contentEncoding;
  if (headers) properties.headers = plainHeaders((original.headers = headers));
  return { payload, properties, original };
}

async function readCompressed(content: Buffer, labels: ContentLabels, format: BodyFormat): Promise<Body> {
  const inflated = await inflate(content, { maxOutputLength: MAX_DECODED_BYTES }).catch((error: AmqpError) => {
    const tooLarge = error.code === 'ERR_BUFFER_TOO_LARGE';
    if (tooLarge) throw new Error(`it inflates to more than ${TOO_LARGE}`);
    throw new Error(`it is not valid ${labels.contentEncoding}: ${error.message}`);
  });
  const { payload, original } = await readBody(inflated, labels, format);
  if (payload === inflated) original.digest = digestOf(inflated);
  return { payload, original: { ...original, bytes: content } };
}

/** Bytes that are not text in their character set never become text, which would lose them. */
function readBody(content: Buffer, labels: ContentLabels, format: BodyFormat): Body | Promise<Body> {
  const { contentType } = labels;
  const encoding = otherEncodingOf(labels);
  const encodingIsCharset = encoding !== undefined && decoderFor(encoding) !== undefined;
  const json = format === 'json' || (format === 'auto' && isJsonType(contentType));
  const asBytes = { payload: content, original: {} };
  if (format === 'auto') {
    if (encoding && !encodingIsCharset) return asBytes;
    if (!json && contentType && !isTextType(contentType)) return asBytes;
  }

  if (json && content.length > MAX_DECODED_BYTES) throw new Error(`it is JSON of more than ${TOO_LARGE}`);
  const charset = charsetOf(contentType) ?? (encodingIsCharset ? encoding : 'utf-8');
  const text = decodeText(content, charset);
  if (text === undefined) {
    if (format === 'auto' && !json) return asBytes;
    throw new Error(`it is not ${charset.toUpperCase()} text`);
  }
  const original: Original = json ? { text, json } : { text };
  if ((charset !== 'utf-8' && !/^utf-?8$/i.test(charset)) || hasUtf8Mark(content)) original.bytes = content;
  if (!json) return { payload: text, original };
  const parsed = readJson(text);
  if (parsed instanceof Promise) return parsed.then(({ value }) => ({ payload: value, original }));
  return { payload: parsed.value, original };
}

/** The decoder drops a byte-order mark. */
function decodeText(content: Buffer, charset: string): string | undefined {
  // Most text is ASCII, which is checked and copied several times faster than a decoder works.
  if (charset === 'utf-8' && isAscii(content)) return content.toString('latin1');
  // "utf-16" leaves the byte order to the mark, and Java writes big-endian.
  const bigEndian = content[0] === 0xfe && content[1] === 0xff && charset.toLowerCase() === 'utf-16';
  try {
    return decoderFor(bigEndian ? 'utf-16be' : charset)?.decode(content);
  } catch {
    return undefined;
  }
}

function decoderFor(charset: string): TextDecoder | undefined {
  const label = charset.trim().toLowerCase();
  try {
    if (!decoders.has(label)) decoders.set(label, new TextDecoder(label, { fatal: true }));
    return decoders.get(label);
  } catch {
    return undefined;
  }
}

function hasUtf8Mark(content: Buffer): boolean {
  return content[0] === 0xef && content[1] === 0xbb && content[2] === 0xbf;
}
