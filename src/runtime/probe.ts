/** Single questions to a server, each over a connection of its own. None of them rejects. */
import { once } from 'node:events';
import { request, type IncomingMessage } from 'node:http';
import type { Socket } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Endpoint } from './endpoint';

/** How long a server may take to accept a connection, or to close one. Linux sends its second SYN after 1 s. */
export const CONNECT_MS = 3000;

/** No connection was made; it was made and broke, or bore no valid answer; or nothing came over it in time. */
export type ProbeFailure = { kind: 'unconnected' | 'broken'; error: NodeJS.ErrnoException } | { kind: 'silent' };

export interface Question {
  method: string;
  path: string;
  userAgent: string;
  timeoutMs: number;
}

/**
 * The kernel accepts connections for a process that hangs, so a connection proves nothing. But only a server that runs
 * closes its side when the client has closed its own, and that takes no request. It must not do so within `holdMs`.
 */
export async function probePort(endpoint: Endpoint, holdMs = 0): Promise<ProbeFailure | undefined> {
  const socket = await open(endpoint);
  if ('kind' in socket) return socket;
  socket.resume();
  try {
    if (holdMs) await sleep(holdMs);
    if (!socket.readable) return { kind: 'broken', error: errorOf('ECONNRESET') };
    const signal = AbortSignal.timeout(CONNECT_MS);
    // A reset is an answer too.
    await once(socket.end(), 'close', { signal }).catch(() => {});
    return signal.aborted ? { kind: 'silent' } : undefined;
  } finally {
    socket.destroy();
  }
}

/** The status of the answer. */
export async function probeHttp(
  endpoint: Endpoint,
  { method, path, userAgent, timeoutMs }: Question,
): Promise<number | ProbeFailure> {
  const socket = await open(endpoint);
  if ('kind' in socket) return socket;
  const signal = AbortSignal.timeout(Math.ceil(timeoutMs));
  try {
    const headers = { host: new URL(endpoint.origin).host, 'user-agent': userAgent };
    const asked = request({ createConnection: () => socket, method, path, headers });
    asked.on('error', () => {}).end();
    const [{ statusCode = 0 }] = (await once(asked, 'response', { signal })) as [IncomingMessage];
    return statusCode;
  } catch (error) {
    return signal.aborted ? { kind: 'silent' } : { kind: 'broken', error: error as Error };
  } finally {
    socket.destroy();
  }
}

async function open(endpoint: Endpoint): Promise<Socket | ProbeFailure> {
  const socket = endpoint.connect().on('error', () => {});
  const signal = AbortSignal.timeout(CONNECT_MS);
  try {
    await once(socket, endpoint.openEvent, { signal });
    return socket;
  } catch (error) {
    socket.destroy();
    return { kind: 'unconnected', error: signal.aborted ? errorOf('ETIMEDOUT') : (error as Error) };
  }
}

function errorOf(code: string): NodeJS.ErrnoException {
  return Object.assign(new Error(code), { code });
}
