/** From a message that the broker sent to what a flow sees, or to an exact copy. */
import { createHash } from 'node:crypto';
import { promisify, TextDecoder } from 'node:util';
import { unzip } from 'node:zlib';
import type { Message, Options } from 'amqplib';
import { charsetOf, isCompressed, isJsonType, isTextType, otherEncodingOf, type ContentLabels } from './content-type';
import type { AmqpError } from './errors';
import { readTable, type FieldTable } from './field-table';
import { mayBeRounded, plainHeaders, ROUTING_HEADERS } from './headers';
import { parseJson } from './json';
import { capturedHeaders } from './wire';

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

/** Four times the largest message that RabbitMQ 4 takes by default. */
const MOST_INFLATED_BYTES = 64 * 2 ** 20;

const inflate = promisify(unzip);
const decoders = new Map<string, TextDecoder>();

/** Fails if the body is not what it should be. Only a compressed body gives a promise, being inflated off the loop. */
export function readMessage(message: Message, format: BodyFormat): Incoming | Promise<Incoming> {
  const { content } = message;
  const labels = message.properties as ContentLabels;
  const headers = exactHeaders(message);
  const complete = ({ payload, original }: Body): Incoming => {
    const properties: Record<string, unknown> = { ...message.properties };
    if (labels.contentType !== undefined) original.contentType = labels.contentType;
    if (labels.contentEncoding !== undefined) original.contentEncoding = labels.contentEncoding;
    if (headers) properties.headers = plainHeaders((original.headers = headers));
    return { payload, properties, original };
  };
  if (format === 'buffer') return complete({ payload: content, original: {} });
  if (isCompressed(labels)) return readCompressed(content, labels, format).then(complete);
  return complete(readBody(content, labels, format));
}

/** The properties for a copy of a message, which goes only where it is sent and bears nobody else's user id. */
export function copyProperties(message: Message): Options.Publish {
  let headers: FieldTable | undefined = message.properties.headers;
  try {
    headers = exactHeaders(message);
  } catch {
    // A message that is unreadable for its headers must still be parked.
  }
  const copied = Object.entries(headers ?? {}).filter(([name]) => !ROUTING_HEADERS.includes(name));
  return { ...(message.properties as Options.Publish), userId: undefined, headers: Object.fromEntries(copied) };
}

export function digestOf(bytes: Uint8Array): string {
  return createHash('sha256').update(bytes).digest('base64');
}

function exactHeaders(message: Message): FieldTable | undefined {
  const { headers } = message.properties;
  const captured = headers && capturedHeaders(message);
  if (captured) return readTable(captured);
  if (!mayBeRounded(headers)) return headers;
  throw new Error('use Node 22.17 or later: over TLS this one cannot read a header above 2⁵³ exactly');
}

async function readCompressed(content: Buffer, labels: ContentLabels, format: BodyFormat): Promise<Body> {
  const inflated = await inflate(content, { maxOutputLength: MOST_INFLATED_BYTES }).catch((error: AmqpError) => {
    const tooLarge = error.code === 'ERR_BUFFER_TOO_LARGE';
    if (tooLarge) throw new Error(`it inflates to more than ${MOST_INFLATED_BYTES / 2 ** 20} MB`);
    throw new Error(`it is not valid ${labels.contentEncoding}: ${error.message}`);
  });
  const { payload, original } = readBody(inflated, labels, format);
  if (payload === inflated) original.digest = digestOf(inflated);
  return { payload, original: { ...original, bytes: content } };
}

/** Bytes that are not text in their character set never become text, which would lose them. */
function readBody(content: Buffer, labels: ContentLabels, format: BodyFormat): Body {
  const { contentType } = labels;
  const encoding = otherEncodingOf(labels);
  const encodingIsCharset = encoding !== undefined && decoderFor(encoding) !== undefined;
  const json = format === 'json' || (format === 'auto' && isJsonType(contentType));
  const asBytes = { payload: content, original: {} };
  if (format === 'auto') {
    if (encoding && !encodingIsCharset) return asBytes;
    if (!json && contentType && !isTextType(contentType)) return asBytes;
  }

  const charset = charsetOf(contentType) ?? (encodingIsCharset ? encoding : 'utf-8');
  const text = decodeText(content, charset);
  if (text === undefined) {
    if (format === 'auto' && !json) return asBytes;
    throw new Error(`it is not ${charset.toUpperCase()} text`);
  }
  const original: Original = json ? { text, json } : { text };
  if (!/^utf-?8$/i.test(charset) || hasUtf8Mark(content)) original.bytes = content;
  return { payload: json ? parseJson(text) : text, original };
}

/** The decoder drops a byte-order mark. */
function decodeText(content: Buffer, charset: string): string | undefined {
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
