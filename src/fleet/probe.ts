/** The fleet's own questions to an instance. None of them rejects. */
import { Endpoint } from '../runtime/endpoint';
import { probeHttp, probePort, type ProbeFailure } from '../runtime/probe';
import { reasonOf } from '../values';
import type { Fault } from './core/member';

/** Three times Kubernetes' default, which a busy instance often misses. */
const TIMEOUT_SECONDS = 3;
/** Docker accepts on a published port before the container listens, and then hangs up at once. */
const STAYS_OPEN_MS = 50;

const NETWORK_ERRORS = ['EHOSTUNREACH', 'ENETUNREACH', 'ETIMEDOUT', 'ENOTFOUND', 'EAI_AGAIN'];

/** The status with which it answers a GET of `path`. */
export async function askPath(url: string, path: string): Promise<number | Fault> {
  // As with Kubernetes' probes, the certificate is not checked: nothing is sent, and the proxy checks it for traffic.
  const endpoint = new Endpoint(url, { rejectUnauthorized: false });
  const question = { method: 'GET', path, userAgent: 'headroom-probe', timeoutMs: TIMEOUT_SECONDS * 1000 };
  const answer = await probeHttp(endpoint, question);
  return typeof answer === 'number' ? answer : faultOf(answer);
}

/** Without TLS, for which a server may want a certificate that only the proxy has. */
export async function tryPort(url: string): Promise<Fault | undefined> {
  const { hostname, port, protocol } = new URL(url);
  const endpoint = new Endpoint(`http://${hostname}:${port || (protocol === 'https:' ? 443 : 80)}`, {});
  const failure = await probePort(endpoint, STAYS_OPEN_MS);
  return failure && faultOf(failure);
}

function faultOf(failure: ProbeFailure): Fault {
  if (failure.kind === 'silent') return { kind: 'hung', reason: `it does not answer within ${TIMEOUT_SECONDS} s` };
  const { code = '' } = failure.error;
  if (NETWORK_ERRORS.includes(code)) return { kind: 'unreachable', reason: 'its port is out of reach' };
  if (['ECONNREFUSED', 'ECONNRESET', 'EPIPE'].includes(code))
    return { kind: 'closed', reason: 'nothing listens on its port' };
  return { kind: 'status', reason: `it gives no HTTP answer (${reasonOf(failure.error)})` };
}
