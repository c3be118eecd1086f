/** From a flow's payload to a message's bytes. */
import { types } from 'node:util';
import { reasonOf } from '../values';
import { isJsonType, withUtf8, type ContentLabels } from './content-type';
import { digestOf, type Original } from './incoming';
import { parseJson, stringifyJson } from './json';

export interface OutgoingBody extends ContentLabels {
  content: Buffer;
}

/** Text and buffers are sent as they are, and anything else as JSON. The flow's own labels come first. */
export function encodeBody(payload: unknown, labels: ContentLabels): OutgoingBody {
  const { content, contentType } = encode(payload);
  return { content, contentType: labels.contentType ?? contentType, contentEncoding: labels.contentEncoding };
}

/** The body of a delivery that is passed on: as it came if the payload is untouched, else with labels that are true. */
export function encodeDeliveredBody(payload: unknown, labels: ContentLabels, original: Original): OutgoingBody {
  const { contentType: delivered, contentEncoding } = labels;
  const { text, bytes, digest } = original;
  if (types.isUint8Array(payload)) {
    const content = Buffer.from(bytes && digest && digest === digestOf(payload) ? bytes : payload);
    const wasDecoded = bytes !== undefined && !content.equals(Buffer.from(bytes));
    return { content, contentType: delivered, contentEncoding: wasDecoded ? undefined : contentEncoding };
  }
  if (text !== undefined && isUntouched(payload, text, original.json)) {
    return { content: Buffer.from(bytes ?? text), contentType: delivered, contentEncoding };
  }

  const { content, contentType } = encode(payload, original.json && text);
  const stillFits = delivered !== undefined && isJsonType(delivered) === isJsonType(contentType);
  return { content, contentType: stillFits ? withUtf8(delivered) : contentType };
}

function isUntouched(payload: unknown, text: string, json = false): boolean {
  if (!json) return payload === text;
  const written = writeJson(payload);
  return written === text || written === stringifyJson(parseJson(text));
}

function encode(payload: unknown, source?: string): { content: Buffer; contentType: string } {
  if (typeof payload === 'string') return { content: Buffer.from(payload), contentType: 'text/plain' };
  // A copy, since the flow may reuse its buffer while this one waits to be sent.
  if (types.isUint8Array(payload)) return { content: Buffer.from(payload), contentType: 'application/octet-stream' };
  return { content: Buffer.from(writeJson(payload, source)), contentType: 'application/json' };
}

function writeJson(payload: unknown, source?: string): string {
  let json: string | undefined;
  try {
    json = stringifyJson(payload, source);
  } catch (error) {
    throw new Error(`msg.payload cannot be written as JSON: ${reasonOf(error).split('\n')[0]}`);
  }
  if (json === undefined) throw new Error('msg.payload is missing');
  return json;
}
