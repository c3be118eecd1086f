/** The proxy's own questions to a back end. Each resolves to what is wrong, or to nothing. */
import { once } from 'node:events';
import { request, type IncomingMessage } from 'node:http';
import type { Socket } from 'node:net';
import type { BackendFault } from '../fleet/router';
import type { Endpoint } from './transport/endpoint';

/** How long a back end may take to accept a connection, or to close one. Linux sends its second SYN after 1 s. */
export const CONNECT_MS = 3000;

/** `selfReported`: it is the answer of the health path. */
export type CheckFault = BackendFault & { selfReported?: boolean };

export const HUNG: BackendFault = { kind: 'hung', reason: 'it does not answer' };

export function causeOf({ code, message }: NodeJS.ErrnoException): string {
  if (code === 'UND_ERR_SOCKET' && !message.startsWith('bad')) return 'it closed the connection';
  return !code || /^(UND_ERR|HPE)_/.test(code) ? 'its response is not valid' : code;
}

/** The system accepts connections for a process that has hung, but only a live one closes them when the caller does. */
export async function checkPort(endpoint: Endpoint): Promise<BackendFault | undefined> {
  const socket = await open(endpoint);
  if ('kind' in socket) return socket;
  const signal = AbortSignal.timeout(CONNECT_MS);
  await once(socket.end().resume(), 'close', { signal }).catch(() => socket.destroy());
  return signal.aborted ? HUNG : undefined;
}

/** A health path has to answer 2xx. Without one, any answer to `OPTIONS /` shows that the back end is alive. */
export async function checkHttp(
  endpoint: Endpoint,
  healthPath: string | undefined,
  timeoutMs: number,
): Promise<CheckFault | undefined> {
  const socket = await open(endpoint);
  if ('kind' in socket) return socket;
  const signal = AbortSignal.timeout(Math.ceil(timeoutMs));
  try {
    const question = request({
      createConnection: () => socket,
      method: healthPath ? 'GET' : 'OPTIONS',
      path: healthPath || '/',
      headers: { host: new URL(endpoint.origin).host, 'user-agent': 'headroom-check' },
    });
    question.on('error', () => {}).end();
    const [{ statusCode = 0 }] = (await once(question, 'response', { signal })) as [IncomingMessage];
    const healthy = !healthPath || (statusCode >= 200 && statusCode < 300);
    return healthy ? undefined : { kind: 'errors', reason: `${healthPath} answered ${statusCode}`, selfReported: true };
  } catch (error) {
    return signal.aborted ? HUNG : { kind: 'errors', reason: causeOf(error as Error) };
  } finally {
    socket.destroy();
  }
}

async function open(endpoint: Endpoint): Promise<Socket | BackendFault> {
  const socket = endpoint.connect().on('error', () => {});
  const signal = AbortSignal.timeout(CONNECT_MS);
  try {
    await once(socket, endpoint.openEvent, { signal });
    return socket;
  } catch (error) {
    socket.destroy();
    return { kind: 'unreachable', reason: signal.aborted ? 'ETIMEDOUT' : causeOf(error as Error) };
  }
}
