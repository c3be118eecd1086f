/**
 * Notices a POST, or another call that changes something, which a 301 or 302 has sent to a page that did not do the work.
 * `http request` follows redirects and does not pass their status on, so it is read from Node's diagnostics channel.
 */
import { subscribe, unsubscribe } from 'node:diagnostics_channel';
import type { ClientRequest, IncomingMessage } from 'node:http';
import type { Message } from '../../messages';
import { isRecord } from '../../values';

const RESPONSES = 'http.client.response.finish';
/** A target is remembered for longer than `http request` waits for an answer by default, which is two minutes. */
const REMEMBER_MS = 180_000;
/** A login page often has the call in its query, so each call can have a target of its own. */
const MAX_TARGETS = 10_000;
const LOGIN_PATH = /\b(log|sign)[-_]?(in|on)\b|\b(sso|saml|authorize)\b/i;

/** By URL, where such redirects have led. `keptMethod` says that the call was repeated there, and not turned into a GET. */
const targets = new Map<string, { seenAt: number; keptMethod: boolean }>();
let watchers = 0;

/** Returns the function that ends this use. */
export function watchRedirects(): () => void {
  if (watchers++ === 0) subscribe(RESPONSES, noteResponse);
  return () => {
    if (--watchers === 0) unsubscribe(RESPONSES, noteResponse);
  };
}

/** Whether the answer in `msg` came from such a page. An endpoint that has only moved takes the same call, and is no page. */
export function wasDiverted({ responseUrl, headers }: Message): boolean {
  if (!targets.size || typeof responseUrl !== 'string' || !URL.canParse(responseUrl)) return false;
  const url = new URL(responseUrl);
  const target = targets.get(nameOf(url));
  if (!target || performance.now() - target.seenAt > REMEMBER_MS) return false;
  const isPage = isRecord(headers) && /html/i.test(String(headers['content-type']));
  return !target.keptMethod || isPage || LOGIN_PATH.test(url.pathname);
}

function noteResponse(event: unknown): void {
  const { request, response } = event as { request: ClientRequest; response: IncomingMessage };
  const { statusCode = 0, headers } = response;
  const isRedirect = statusCode >= 300 && statusCode < 400 && headers.location !== undefined;
  if (!isRedirect && !targets.size) return;
  const origin = `${request.protocol}//${String(request.getHeader('host'))}`;
  if (!URL.canParse(request.path, origin)) return;

  const url = new URL(request.path, origin);
  const changesSomething = request.method !== 'GET' && request.method !== 'HEAD';
  const earlier = targets.get(nameOf(url));
  if (earlier) earlier.keptMethod = changesSomething;
  if (!isRedirect || !URL.canParse(headers.location!, url.href)) return;

  const name = nameOf(new URL(headers.location!, url));
  const diverts = changesSomething ? statusCode === 301 || statusCode === 302 : earlier !== undefined;
  if (diverts || changesSomething) targets.delete(name);
  if (!diverts) return;
  if (targets.size >= MAX_TARGETS) targets.delete(targets.keys().next().value!);
  targets.set(name, { seenAt: performance.now(), keptMethod: true });
}

function nameOf({ host, pathname, search }: URL): string {
  return host + pathname + search;
}
