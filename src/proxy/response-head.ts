/** A back end's response as the client gets it. */
import type { IncomingMessage } from 'node:http';
import { connectionOptions, isHopByHop, type RawHeaders } from './headers';

export interface ResponseHead {
  status: number;
  statusText: string;
  headers: RawHeaders;
  /** The length that it states for its body, if any. */
  length: number | undefined;
  eventStream: boolean;
  /** The protocols that a 101 switches to, or that a 426 asks for. */
  upgrade?: string;
  /** The trailers that it announces. */
  trailer?: string;
}

/** Returns `undefined` for a response that cannot be passed on. `Reply` adds the headers for the framing. */
export function forwardResponse(
  response: Pick<IncomingMessage, 'statusCode' | 'statusMessage' | 'rawHeaders'>,
): ResponseHead | undefined {
  const { statusCode: status = 0, statusMessage: statusText = '', rawHeaders: received } = response;
  if (status < 100) return undefined;
  const options = connectionOptions(received);
  const headers: RawHeaders = [];
  const head: ResponseHead = { status, statusText, headers, length: undefined, eventStream: false };
  let length: string | undefined;

  for (let i = 0; i < received.length; i += 2) {
    const name = received[i].toLowerCase();
    const value = received[i + 1];
    switch (name) {
      case 'content-length':
        length = value;
        continue;
      case 'transfer-encoding':
        if (value.trim().toLowerCase() !== 'chunked') return undefined;
        continue;
      case 'trailer':
        head.trailer = head.trailer ? `${head.trailer}, ${value}` : value;
        continue;
      case 'upgrade':
        if (status === 101 || status === 426) head.upgrade = head.upgrade ? `${head.upgrade}, ${value}` : value;
        continue;
      case 'content-type':
        head.eventStream = value.startsWith('text/event-stream');
    }
    if (!isHopByHop(name, options)) headers.push(received[i], value);
  }

  // The length comes last. Node would re-encode a Content-Disposition that follows it, and damage the file name.
  if (length !== undefined) {
    headers.push('Content-Length', length);
    head.length = Number(length);
  }
  return head;
}

export function isBodiless(method: string, status: number): boolean {
  return method === 'HEAD' || status === 101 || status === 204 || status === 304;
}
