/** The responses that the proxy makes itself. */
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

/** For an uptime monitor, while the fleet sleeps or wakes. */
export function asleepAnswer(): OwnAnswer {
  const answer = ownAnswer(200, 'text/plain', '200 OK: the service is asleep, and starts when it is needed\n');
  answer.head.headers.push('Cache-Control', 'no-store');
  return answer;
}

/** For an OPTIONS or a TRACE whose Max-Forwards has run out (RFC 9110 §7.6.2, §9.3.8). */
export function finalRecipientAnswer({ method, url, httpVersion, rawHeaders }: IncomingMessage): OwnAnswer {
  if (method !== 'TRACE') return ownAnswer(200, 'text/plain', '');
  const withoutCredentials = without(/cookie|authorization/i, rawHeaders);
  return ownAnswer(200, 'message/http', headText(`TRACE ${url} HTTP/${httpVersion}`, withoutCredentials));
}

export function refusalOfParseError(code: string, maxHeaderBytes: number): Refusal {
  return code === 'HPE_HEADER_OVERFLOW'
    ? { status: 431, reason: `the limit is ${maxHeaderBytes} bytes` }
    : { status: 400, reason: `the request is not valid HTTP (${code})` };
}

function ownAnswer(status: number, contentType: string, text: string): OwnAnswer {
  const body = Buffer.from(text, 'latin1');
  const headers = ['Content-Type', contentType, 'Content-Length', String(body.length)];
  const statusText = STATUS_CODES[status] ?? '';
  return { head: { status, statusText, headers, length: body.length, eventStream: false }, body };
}
