/** A client's request as a back end gets it (RFC 9110 §7.6, RFC 9112 §6). */
import type { IncomingMessage } from 'node:http';
import { connectionOptions, isHopByHop, type RawHeaders } from './headers';
import type { Refusal } from './own-answers';

/** What the back ends are told about a client's connection. */
export interface ClientOrigin {
  address: string;
  scheme: 'http' | 'https';
  /** The proxy's own host and port, for an HTTP/1.0 request that names none. */
  authority: string;
}

export interface RequestHead {
  method: string;
  path: string;
  headers: RawHeaders;
  hasBody: boolean;
  /** It has an Expect header. */
  expects: boolean;
  upgrade: boolean;
  /** HTTP/1.0, which knows neither chunks nor interim responses. */
  http10: boolean;
  /** The client's connection ends after the response. */
  lastOnConnection: boolean;
  /** Sending the request twice has the same effect as sending it once. */
  idempotent: boolean;
  /** Its Max-Forwards is 0, so the proxy answers it. */
  isFinalRecipient: boolean;
  cookies: string;
}

const IDEMPOTENT = new Set(['GET', 'HEAD', 'OPTIONS', 'TRACE', 'PUT', 'DELETE', 'QUERY']);
/** With any other method and no stated length, Node's client would send an empty body in chunks, which some servers refuse. */
const USUALLY_BODILESS = new Set(['GET', 'HEAD', 'OPTIONS', 'TRACE', 'DELETE']);
const ABSOLUTE_TARGET = /^https?:\/\/([^/?#@]+)(?:\/|(?=\?)|$)(.*)$/i;
const INVALID_IN_TARGET = /[^\x21-\xff]/;

/** A request's headers, sorted into those that pass as they are and those that the proxy has to restate. */
class SortedHeaders {
  /** The value of Host is filled in later. */
  readonly passed: RawHeaders = ['Host', ''];
  readonly options: readonly string[];
  host: string | undefined;
  hosts = 0;
  length: string | undefined;
  coding: string | undefined;
  trailer = '';
  upgrade = '';
  expects = false;
  cookies = '';
  via = '';
  forwardedFor = '';
  maxForwards: number | undefined;
  /** The Forwarded and X-Forwarded headers that a proxy in front of this one has set. */
  origin: RawHeaders | undefined;
  /** Node 20's parser accepts header names that are empty or hold a space. A back end might read those differently. */
  hasInvalidName = false;

  constructor(headers: RawHeaders, method: string) {
    this.options = connectionOptions(headers);
    for (let i = 0; i < headers.length; i += 2) this.sort(headers[i], headers[i + 1], method);
  }

  private sort(name: string, value: string, method: string): void {
    const lowerCaseName = name.toLowerCase();
    switch (lowerCaseName) {
      case 'host':
        this.host = value;
        this.hosts++;
        return;
      case 'content-length':
        this.length = value;
        return;
      case 'transfer-encoding':
        this.coding = listed(this.coding, value.toLowerCase());
        return;
      case 'trailer':
        this.trailer = listed(this.trailer, value);
        return;
      case 'upgrade':
        this.upgrade = listed(this.upgrade, value);
        return;
      case 'via':
        this.via = listed(this.via, value);
        return;
      case 'x-forwarded-for':
        if (value) this.forwardedFor = listed(this.forwardedFor, value);
        return;
      case 'forwarded':
      case 'x-forwarded-host':
      case 'x-forwarded-port':
      case 'x-forwarded-proto':
        (this.origin ??= []).push(name, value);
        return;
      case 'max-forwards':
        if ((method !== 'OPTIONS' && method !== 'TRACE') || !/^\d{1,15}$/.test(value)) break;
        this.maxForwards = Number(value);
        return;
      case 'expect':
        this.expects = true;
        break;
      case 'cookie':
        this.cookies += `; ${value}`;
    }
    if (!name || name.includes(' ')) this.hasInvalidName = true;
    else if (!isHopByHop(lowerCaseName, this.options)) this.passed.push(name, value);
  }
}

function listed(list: string | undefined, member: string): string {
  return list ? `${list}, ${member}` : member;
}

export function hasBody({ headers }: IncomingMessage): boolean {
  return headers['transfer-encoding'] !== undefined || Number(headers['content-length']) > 0;
}

/** Inside an HTTP/2 tunnel a client could write its own X-Forwarded headers, so that offer is declined. */
export function mayUpgrade(request: IncomingMessage): boolean {
  return request.httpVersion === '1.1' && !hasBody(request) && !/\bh2c\b/i.test(request.headers.upgrade ?? '');
}

export function forwardRequest(
  request: IncomingMessage,
  clientOrigin: ClientOrigin,
  upgrade: boolean,
  trustForwarded: boolean,
): RequestHead | Refusal {
  const { method = '', httpVersion } = request;
  const sorted = new SortedHeaders(request.rawHeaders, method);
  const refusal = refusalOf(request, sorted);
  if (refusal) return refusal;

  let { url: path = '' } = request;
  let host = sorted.host ?? clientOrigin.authority;
  if (path[0] !== '/' && path !== '*') {
    // A full URL gives the Host. A back end gets only the path, because it might otherwise fetch that URL.
    const url = ABSOLUTE_TARGET.exec(path);
    if (!url) return { status: 400, reason: 'the target must be a path' };
    [host, path] = [url[1], `/${url[2]}`];
  }

  const { passed: headers, length, coding, maxForwards, options } = sorted;
  headers[1] = host;
  if (upgrade) headers.push('Connection', 'Upgrade', 'Upgrade', sorted.upgrade);
  if (coding) headers.push('Transfer-Encoding', coding);
  if (coding && sorted.trailer) headers.push('Trailer', sorted.trailer);
  if (length) headers.push('Content-Length', length);
  else if (!coding && !USUALLY_BODILESS.has(method)) headers.push('Content-Length', '0');
  if (maxForwards) headers.push('Max-Forwards', String(maxForwards - 1));
  headers.push('Via', listed(sorted.via, `${httpVersion} headroom`));
  headers.push('X-Forwarded-For', listed(sorted.forwardedFor, clientOrigin.address));
  if (trustForwarded && sorted.origin) headers.push(...sorted.origin);
  else
    headers.push(
      'X-Forwarded-Proto',
      clientOrigin.scheme,
      'X-Forwarded-Host',
      host,
      'X-Forwarded-Port',
      portOf(host, clientOrigin),
    );

  const http10 = httpVersion === '1.0';
  const wantsClose = options.includes('close') || (http10 && !options.includes('keep-alive'));
  // Node's server may have dropped the bytes that follow an offer to upgrade, so no later request can be trusted.
  const offersUpgrade = sorted.upgrade !== '' && options.includes('upgrade');
  return {
    method,
    path,
    headers,
    hasBody: coding !== undefined || Number(length) > 0,
    expects: sorted.expects,
    upgrade,
    http10,
    lastOnConnection: wantsClose || offersUpgrade,
    idempotent: IDEMPOTENT.has(method),
    isFinalRecipient: maxForwards === 0,
    cookies: sorted.cookies,
  };
}

function refusalOf({ httpVersion, url = '' }: IncomingMessage, sorted: SortedHeaders): Refusal | undefined {
  const { hosts, coding, length, hasInvalidName } = sorted;
  const http10 = httpVersion === '1.0';
  if (!http10 && httpVersion !== '1.1') return { status: 505, reason: 'the proxy speaks HTTP/1.0 and HTTP/1.1' };
  if (hosts > 1 || (!hosts && !http10)) return { status: 400, reason: 'a request needs one Host header' };
  if (coding !== undefined && (http10 || coding !== 'chunked' || length !== undefined)) {
    return { status: 400, reason: 'unknown Transfer-Encoding' };
  }
  if (hasInvalidName || INVALID_IN_TARGET.test(url)) return { status: 400, reason: 'the request is not valid HTTP' };
  return undefined;
}

function portOf(host: string, { scheme }: ClientOrigin): string {
  return /:(\d+)$/.exec(host)?.[1] ?? (scheme === 'https' ? '443' : '80');
}
