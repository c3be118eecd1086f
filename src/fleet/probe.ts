/** Single checks of an instance, over connections of their own. None of them rejects. */
import { once } from 'node:events';
import http, { type IncomingMessage } from 'node:http';
import https from 'node:https';
import { connect, type Socket } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { isRecord, reasonOf } from '../values';
import type { Fault } from './core/member';

/** Three times Kubernetes' default, which a busy instance often misses. */
const TIMEOUT_SECONDS = 3;
/** Docker accepts on a published port before the container listens, and then hangs up at once. */
const STAYS_OPEN_MS = 50;

const NETWORK_ERRORS = ['EHOSTUNREACH', 'ENETUNREACH', 'ETIMEDOUT', 'ENOTFOUND', 'EAI_AGAIN'];
const CLOSED: Fault = { kind: 'closed', reason: 'nothing listens on its port' };

/** The status with which it answers a GET of `path`. */
export async function probePath(url: string, path: string): Promise<number | Fault> {
  // As with Kubernetes' probes, the certificate is not checked: nothing is sent, and the proxy checks it for traffic.
  const options = { path, agent: false, rejectUnauthorized: false, headers: { 'user-agent': 'headroom-probe' } };
  const signal = AbortSignal.timeout(TIMEOUT_SECONDS * 1000);
  const request = (url.startsWith('https:') ? https : http).get(url, options).on('error', () => {});
  try {
    const [{ statusCode = 0 }] = (await once(request, 'response', { signal })) as [IncomingMessage];
    return statusCode;
  } catch (error) {
    return faultOf(error, signal, request.socket);
  } finally {
    request.destroy();
  }
}

/**
 * The kernel accepts connections for a process that hangs, so a connection proves nothing. But only a server that runs
 * closes its side when the client has closed its own, and that takes no request.
 */
export async function probePort(url: string): Promise<Fault | undefined> {
  const { hostname, port, protocol } = new URL(url);
  const address = { host: hostname.replace(/^\[|\]$/g, ''), port: Number(port) || (protocol === 'https:' ? 443 : 80) };
  const signal = AbortSignal.timeout(TIMEOUT_SECONDS * 1000);
  const socket = connect(address).on('error', () => {});
  try {
    await once(socket.resume(), 'connect', { signal });
    await sleep(STAYS_OPEN_MS);
    if (!socket.readable) return CLOSED;
    // A reset is an answer too.
    await once(socket.end(), 'close', { signal }).catch(() => signal.throwIfAborted());
    return undefined;
  } catch (error) {
    return faultOf(error, signal, socket);
  } finally {
    socket.destroy();
  }
}

function faultOf(error: unknown, timeout: AbortSignal, socket: Socket | null): Fault {
  const code = isRecord(error) ? String(error.code) : '';
  if (timeout.aborted && socket && !socket.connecting) {
    return { kind: 'hung', reason: `it does not answer within ${TIMEOUT_SECONDS} s` };
  }
  if (timeout.aborted || NETWORK_ERRORS.includes(code))
    return { kind: 'unreachable', reason: 'its port is out of reach' };
  if (code === 'ECONNREFUSED' || code === 'ECONNRESET') return CLOSED;
  return { kind: 'status', reason: `it gives no HTTP answer (${reasonOf(error)})` };
}
