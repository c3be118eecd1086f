/** The heads that the proxy sends on (RFC 9110 §7.6, RFC 9112 §6). The parser has refused line breaks in all their parts. */
import { STATUS_CODES } from 'node:http';
import type { Head } from './parser';

/** An answer of the proxy's own. */
export interface Refusal {
  status: number;
  reason: string;
}

/** A client's connection, as the back ends are told of it. */
export interface Peer {
  address: string;
  scheme: 'http' | 'https';
  /** The proxy's own host and port, for an HTTP/1.0 request that names none. */
  authority: string;
}

export interface Request {
  method: string;
  /** For the back end. */
  head: string;
  chunked: boolean;
  upgrade: boolean;
  /** HTTP/1.0, which knows neither chunks nor interim responses. */
  legacy: boolean;
  keepAlive: boolean;
  /** Sending it twice does what sending it once does. */
  idempotent: boolean;
}

export interface Response {
  /** For the client. */
  head: string;
  status: number;
  body: 'none' | 'sized' | 'chunked' | 'until-close';
  /** The client's connection may carry another request. */
  keepAlive: boolean;
}

const IDEMPOTENT = new Set(['GET', 'HEAD', 'OPTIONS', 'TRACE', 'PUT', 'DELETE', 'QUERY']);
const ABSOLUTE_TARGET = /^https?:\/\/([^/?#@]+)(?:\/|(?=\?)|$)(.*)$/i;
const CHUNKED = 'Transfer-Encoding: chunked\r\n';

/** A message's fields, sorted into those that pass as they are and those that the proxy has to restate. */
class Fields {
  lines = '';
  host: string | undefined;
  hosts = 0;
  length: string | undefined;
  coding: string | undefined;
  upgrade = '';
  forwardedFor = '';
  /** What a proxy in front of this one says of the first request. */
  origin = '';
  /** Node 20's parser lets names through that are empty or hold a space, which another might read differently. */
  misnamed = false;

  constructor(fields: string[]) {
    const named = namedByConnection(fields);
    for (let i = 0; i < fields.length; i += 2) {
      const name = fields[i].toLowerCase();
      const value = fields[i + 1];
      switch (name) {
        case 'connection':
        case 'keep-alive':
        case 'proxy-connection':
        case 'proxy-authenticate':
        case 'proxy-authorization':
        case 'te':
        case 'trailer':
          break;
        case 'host':
          this.host = value;
          this.hosts++;
          break;
        case 'content-length':
          this.length = `${fields[i]}: ${value}\r\n`;
          break;
        case 'transfer-encoding':
          this.coding = (this.coding === undefined ? '' : `${this.coding},`) + value.toLowerCase();
          break;
        case 'upgrade':
          this.upgrade += `${fields[i]}: ${value}\r\n`;
          break;
        case 'x-forwarded-for':
          if (value) this.forwardedFor += `${value}, `;
          break;
        case 'forwarded':
        case 'x-forwarded-host':
        case 'x-forwarded-port':
        case 'x-forwarded-proto':
          this.origin += `${fields[i]}: ${value}\r\n`;
          break;
        default:
          if (!name || name.includes(' ')) this.misnamed = true;
          else if (!named?.has(name)) this.lines += `${fields[i]}: ${value}\r\n`;
      }
    }
  }
}

/** The fields that a Connection field declares to be for this hop only. */
function namedByConnection(fields: string[]): Set<string> | undefined {
  let named: Set<string> | undefined;
  for (let i = 0; i < fields.length; i += 2) {
    if (fields[i].length !== 10 || fields[i + 1] === 'keep-alive' || fields[i].toLowerCase() !== 'connection') continue;
    named ??= new Set();
    for (const name of fields[i + 1].split(',')) named.add(name.trim().toLowerCase());
  }
  return named;
}

export function forwardRequest(head: Head, peer: Peer, trustForwarded: boolean): Request | Refusal {
  const { method, version, keepAlive } = head;
  const fields = new Fields(head.fields);
  const legacy = version === 10;
  const chunked = fields.coding !== undefined;
  if (!legacy && version !== 11) return { status: 505, reason: 'the proxy speaks HTTP/1.0 and HTTP/1.1' };
  if (!method || method === 'CONNECT') return { status: 501, reason: 'the proxy does not pass this method on' };
  if (fields.hosts > 1 || (!fields.hosts && !legacy)) return { status: 400, reason: 'a request needs one Host header' };
  if (chunked && (legacy || fields.coding !== 'chunked')) return { status: 400, reason: 'unknown Transfer-Encoding' };
  if (fields.misnamed || /[\t\f]/.test(head.target)) return { status: 400, reason: 'the request is not valid HTTP' };

  let { target } = head;
  let host = fields.host ?? peer.authority;
  if (target[0] !== '/' && target !== '*') {
    // A full URL names the Host. It never reaches a back end, which might take it for an order to fetch that URL.
    const url = ABSOLUTE_TARGET.exec(target);
    if (!url) return { status: 400, reason: 'the target must be a path' };
    [host, target] = [url[1], `/${url[2]}`];
  }

  // Inside an HTTP/2 tunnel a client could write its own X-Forwarded headers, so that offer is declined.
  const upgrade = head.upgrade && !legacy && !chunked && !hasContent(fields) && !/\bh2c\b/i.test(fields.upgrade);
  const framing = upgrade ? `Connection: Upgrade\r\n${fields.upgrade}` : chunked ? CHUNKED : (fields.length ?? '');
  const origin = (trustForwarded && fields.origin) || originOf(host, peer);
  return {
    method,
    head:
      `${method} ${target} HTTP/1.1\r\nHost: ${host}\r\n${fields.lines}${framing}` +
      `X-Forwarded-For: ${fields.forwardedFor}${peer.address}\r\n${origin}\r\n`,
    chunked,
    upgrade,
    legacy,
    keepAlive: keepAlive && !upgrade,
    idempotent: IDEMPOTENT.has(method),
  };
}

function hasContent({ length }: Fields): boolean {
  return /[1-9]/.test(length ?? '');
}

function originOf(host: string, { scheme }: Peer): string {
  const port = /:(\d+)$/.exec(host)?.[1] ?? (scheme === 'https' ? '443' : '80');
  return `X-Forwarded-Proto: ${scheme}\r\nX-Forwarded-Host: ${host}\r\nX-Forwarded-Port: ${port}\r\n`;
}

/** `undefined` for a response that cannot be passed on. */
export function forwardResponse(head: Head, request: Request, keepAlive: boolean): Response | undefined {
  const { status } = head;
  const { lines, length, coding, upgrade, origin, host, forwardedFor } = new Fields(head.fields);
  if (status < 100 || (coding !== undefined && coding !== 'chunked')) return undefined;

  // In a response, the fields that the proxy restates in a request are like any other.
  let text = `HTTP/1.1 ${status} ${head.statusText}\r\n${lines}${origin}`;
  if (host !== undefined) text += `Host: ${host}\r\n`;
  if (forwardedFor) text += `X-Forwarded-For: ${forwardedFor.slice(0, -2)}\r\n`;

  if (status === 101) {
    if (!request.upgrade || !head.upgrade) return undefined;
    return { head: `${text}Connection: Upgrade\r\n${upgrade}\r\n`, status, body: 'until-close', keepAlive: false };
  }
  if (status < 200) return { head: `${text}\r\n`, status, body: 'none', keepAlive };

  let body: Response['body'] = request.legacy ? 'until-close' : 'chunked';
  if (request.method === 'HEAD' || status === 204 || status === 304) body = 'none';
  else if (length) body = 'sized';
  keepAlive &&= body !== 'until-close';
  text += `${body === 'chunked' ? CHUNKED : (length ?? '')}${connection(keepAlive)}\r\n`;
  return { head: text, status, body, keepAlive };
}

function connection(keepAlive: boolean): string {
  return keepAlive ? 'Connection: keep-alive\r\n' : 'Connection: close\r\n';
}

export function lastChunk(trailers: string[]): string {
  return `0\r\n${new Fields(trailers).lines}\r\n`;
}

/** A whole response. */
export function refusalText({ status, reason }: Refusal, method: string | undefined, keepAlive: boolean): string {
  const title = `${status} ${STATUS_CODES[status]}`;
  const body = `${title}: ${reason}\n`;
  return (
    `HTTP/1.1 ${title}\r\nContent-Type: text/plain\r\nContent-Length: ${body.length}\r\n` +
    `${status === 503 ? 'Retry-After: 1\r\n' : ''}${connection(keepAlive)}\r\n${method === 'HEAD' ? '' : body}`
  );
}
