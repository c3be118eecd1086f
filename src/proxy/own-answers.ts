/** The responses that the proxy gives in a back end's place. */
import { STATUS_CODES, type IncomingMessage } from 'node:http';
import { headText, without } from './headers';
import type { ResponseHead } from './response-head';

export interface Refusal {
  status: number;
  reason: string;
}

export interface OwnAnswer {
  head: ResponseHead;
  body: Buffer;
}

export function refusalAnswer({ status, reason }: Refusal): OwnAnswer {
  const answer = ownAnswer(status, 'text/plain', `${status} ${STATUS_CODES[status]}: ${reason}\n`);
  if (status === 503) answer.head.headers.push('Retry-After', '1');
  return answer;
}

/** For an OPTIONS or a TRACE whose Max-Forwards has run out (RFC 9110 §7.6.2, §9.3.8). */
export function finalRecipientAnswer({ method, url, httpVersion, rawHeaders }: IncomingMessage): OwnAnswer {
  if (method !== 'TRACE') return ownAnswer(200, 'text/plain', '');
  const harmless = without(/cookie|authorization/i, rawHeaders);
  return ownAnswer(200, 'message/http', headText(`TRACE ${url} HTTP/${httpVersion}`, harmless));
}

/** Why Node's server has given up on a request. */
export function refusalOfClientError(code: string, limits: { headerTimeout: number; maxHeaderBytes: number }): Refusal {
  switch (code) {
    case 'ERR_HTTP_REQUEST_TIMEOUT':
      return { status: 408, reason: `the request's headers took over ${limits.headerTimeout} s` };
    case 'HPE_HEADER_OVERFLOW':
      return { status: 431, reason: `the limit is ${limits.maxHeaderBytes} bytes` };
    default:
      return { status: 400, reason: `the request is not valid HTTP (${code})` };
  }
}

function ownAnswer(status: number, contentType: string, text: string): OwnAnswer {
  const body = Buffer.from(text, 'latin1');
  const headers = ['Content-Type', contentType, 'Content-Length', String(body.length)];
  return { head: { status, statusText: STATUS_CODES[status] ?? '', headers, sized: true, eventStream: false }, body };
}
