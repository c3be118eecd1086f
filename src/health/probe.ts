/** Single probes of a server, each over its own connection. These functions return a fault, and never reject. */
import { once } from 'node:events';
import { request, type IncomingMessage } from 'node:http';
import type { Socket } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import type { ConnectionOptions } from 'node:tls';
import { Endpoint } from '../runtime/endpoint';
import { reasonOf } from '../values';
import type { Fault } from './fault';

/**
 * `tls` is how clients connect to it. Without that, its certificate is not checked, as with Kubernetes' probes: a probe
 * sends no data, and the proxy checks the certificate for users' requests.
 */
export interface Address {
  url: string;
  tls?: ConnectionOptions;
}

/** How long a server may take to accept a connection, to close one, or to answer. Linux sends its second SYN after 1 s. */
export const PROBE_TIMEOUT_MS = 3000;
/** Docker accepts on a published port before the container listens, and then hangs up within this time. */
const STAYS_OPEN_MS = 50;

const NETWORK_ERRORS = ['EHOSTUNREACH', 'ENETUNREACH', 'ETIMEDOUT', 'ENOTFOUND', 'EAI_AGAIN'];
const CLOSED_ERRORS = ['ECONNREFUSED', 'ECONNRESET', 'EPIPE'];
const HUNG: Fault = { kind: 'hung', reason: `it does not answer within ${PROBE_TIMEOUT_MS / 1000} s` };
const CLOSED: Fault = { kind: 'closed', reason: 'nothing listens on its port' };

/**
 * The kernel accepts connections even for a process that hangs, so a connection proves nothing. But only a running
 * server closes its side when the client has closed its own. This probe needs no request, and leaves no line in an
 * access log.
 */
export async function probePort({ url, tls }: Address): Promise<Fault | undefined> {
  // A server may demand a client certificate that only the proxy has, so without `tls` there is no handshake.
  const { hostname, port, protocol } = new URL(url);
  const plainUrl = `http://${hostname}:${port || (protocol === 'https:' ? 443 : 80)}`;
  const socket = await open(new Endpoint(tls ? url : plainUrl, tls ?? {}));
  if ('kind' in socket) return socket;
  socket.resume();
  try {
    await sleep(STAYS_OPEN_MS);
    if (!socket.readable) return CLOSED;
    const signal = AbortSignal.timeout(PROBE_TIMEOUT_MS);
    // A reset is an answer too.
    await once(socket.end(), 'close', { signal }).catch(() => {});
    return signal.aborted ? HUNG : undefined;
  } finally {
    socket.destroy();
  }
}

/** Gives the status of the answer, or why there was no answer. */
export async function probeHttp({ url, tls }: Address, method: string, path: string): Promise<number | Fault> {
  const socket = await open(new Endpoint(url, tls ?? { rejectUnauthorized: false }));
  if ('kind' in socket) return socket;
  const signal = AbortSignal.timeout(PROBE_TIMEOUT_MS);
  try {
    const headers = { host: new URL(url).host, 'user-agent': 'headroom-check' };
    const outgoing = request({ createConnection: () => socket, method, path, headers });
    outgoing.on('error', () => {}).end();
    const [{ statusCode = 0 }] = (await once(outgoing, 'response', { signal })) as [IncomingMessage];
    return statusCode;
  } catch (error) {
    return signal.aborted ? HUNG : faultOf(error as Error);
  } finally {
    socket.destroy();
  }
}

async function open(endpoint: Endpoint): Promise<Socket | Fault> {
  const socket = endpoint.connect().on('error', () => {});
  const signal = AbortSignal.timeout(PROBE_TIMEOUT_MS);
  try {
    await once(socket, endpoint.openEvent, { signal });
    return socket;
  } catch (error) {
    socket.destroy();
    return faultOf(signal.aborted ? Object.assign(new Error(), { code: 'ETIMEDOUT' }) : (error as Error));
  }
}

function faultOf(error: NodeJS.ErrnoException): Fault {
  const { code = '' } = error;
  if (NETWORK_ERRORS.includes(code)) return { kind: 'unreachable', reason: 'its port cannot be reached', code };
  if (CLOSED_ERRORS.includes(code)) return { ...CLOSED, code };
  return { kind: 'status', reason: `it gives no HTTP answer (${reasonOf(error)})` };
}
