/** Between a message's bytes and a flow's payload. */
import { isUtf8 } from 'node:buffer';

export type BodyFormat = 'auto' | 'text' | 'json' | 'buffer';

export interface ContentLabel {
  contentType?: string;
  contentEncoding?: string;
}

const JSON_TYPE = /^[^;]*[/+]json\s*(;|$)/i;
const TEXT_TYPE = /^text\/|^[^;]*[/+](xml|yaml|x-www-form-urlencoded)\s*(;|$)/i;
/** Many clients put the character set where the compression belongs. */
const UNCOMPRESSED = /^(utf-?8|identity|(us-)?ascii)$/i;

export function isJsonType(contentType: string | undefined): boolean {
  return contentType !== undefined && JSON_TYPE.test(contentType);
}

/** Throws if the body is not what it should be. Bytes that are not UTF-8 never become text, which would lose them. */
export function decode(content: Buffer, { contentType, contentEncoding }: ContentLabel, format: BodyFormat): unknown {
  if (format === 'buffer') return content;
  if (format === 'auto') {
    if (contentEncoding && !UNCOMPRESSED.test(contentEncoding)) return content;
    if (isJsonType(contentType)) return decode(content, {}, 'json');
    return (!contentType || TEXT_TYPE.test(contentType)) && isUtf8(content) ? content.toString() : content;
  }
  if (!isUtf8(content)) throw new Error('it is not UTF-8 text');
  return format === 'json' ? JSON.parse(content.toString()) : content.toString();
}

export function encode(payload: unknown): { content: Buffer; contentType: string } {
  if (typeof payload === 'string') return { content: Buffer.from(payload), contentType: 'text/plain' };
  // A copy, since the flow may reuse its buffer while this one waits to be sent.
  if (payload instanceof Uint8Array) return { content: Buffer.from(payload), contentType: 'application/octet-stream' };
  const json = JSON.stringify(payload) as string | undefined;
  if (json === undefined) throw new Error('msg.payload is missing');
  return { content: Buffer.from(json), contentType: 'application/json' };
}
