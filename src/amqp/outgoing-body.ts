/** From a flow's payload to a message's bytes. */
import { types } from 'node:util';
import type { Content } from '../messages/queue';
import { reasonOf } from '../values';
import { isJsonType, withUtf8, type ContentLabels } from './content-type';
import { digestOf, type Original } from './incoming';
import { isSameJson, stringifyJson } from './json';

export interface OutgoingBody extends ContentLabels {
  content: Content;
}

/** Text and buffers are sent as they are, and anything else as JSON. The flow's own labels come first. */
export function encodeBody(payload: unknown, labels: ContentLabels): OutgoingBody {
  const { content, contentType } = encode(payload);
  return { content, contentType: labels.contentType ?? contentType, contentEncoding: labels.contentEncoding };
}

/** The body of a delivery that is passed on: as it came if the payload is untouched, else with labels that are true. */
export function encodeDeliveredBody(payload: unknown, labels: ContentLabels, original: Original): OutgoingBody {
  const body = unchangedBody(payload, original) ?? changedBody(payload, original);
  // A label that the flow has changed is kept.
  if (labels.contentType !== original.contentType) body.contentType = labels.contentType;
  if (labels.contentEncoding !== original.contentEncoding) body.contentEncoding = labels.contentEncoding;
  return body;
}

function unchangedBody(payload: unknown, original: Original): OutgoingBody | undefined {
  const { text, json, bytes, digest, contentType, contentEncoding } = original;
  let content: Uint8Array | string | undefined;
  if (types.isUint8Array(payload)) {
    // If the consumer did not decode the bytes, the flow must keep their labels correct.
    if (!bytes) content = payload;
    else if (digest === digestOf(payload)) content = bytes;
  } else if (text !== undefined && (json ? isSameJson(writeJson(payload), text) : payload === text)) {
    content = bytes ?? text;
  }
  if (content === undefined) return undefined;
  return { content: typeof content === 'string' ? content : Buffer.from(content), contentType, contentEncoding };
}

function changedBody(payload: unknown, { text, json, contentType: delivered }: Original): OutgoingBody {
  const { content, contentType } = encode(payload, json && text);
  if (types.isUint8Array(payload)) return { content, contentType: delivered };
  const stillFits = delivered !== undefined && isJsonType(delivered) === isJsonType(contentType);
  return { content, contentType: stillFits ? withUtf8(delivered) : contentType };
}

function encode(payload: unknown, source?: string): { content: Content; contentType: string } {
  if (typeof payload === 'string') return { content: payload, contentType: 'text/plain' };
  // A copy, since the flow may reuse its buffer while this one waits to be sent.
  if (types.isUint8Array(payload)) return { content: Buffer.from(payload), contentType: 'application/octet-stream' };
  return { content: writeJson(payload, source), contentType: 'application/json' };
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
