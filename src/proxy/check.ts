/** The proxy's own questions to a back end. Each resolves to what is wrong, or to nothing. */
import type { BackendFault } from '../fleet/router';
import type { Endpoint } from '../runtime/endpoint';
import { probeHttp, probePort, type ProbeFailure } from '../runtime/probe';

/** Time for a forwarded port, such as Docker's, to find its server dead and hang up. Too short to hold up a live server. */
const HANG_UP_MS = 50;

/** `selfReported`: it is the answer of the health path. */
export type CheckFault = BackendFault & { selfReported?: boolean };

export const HUNG: BackendFault = { kind: 'hung', reason: 'it does not answer' };

export function causeOf({ code, message }: NodeJS.ErrnoException): string {
  if (code === 'UND_ERR_SOCKET' && !message.startsWith('bad')) return 'it closed the connection';
  return !code || /^(UND_ERR|HPE)_/.test(code) ? 'its response is not valid' : code;
}

export async function checkPort(endpoint: Endpoint): Promise<BackendFault | undefined> {
  const failure = await probePort(endpoint, HANG_UP_MS);
  return failure && faultOf(failure);
}

/** A health path has to answer 2xx. Without one, any answer to `OPTIONS /` shows that the back end is alive. */
export async function checkHttp(
  endpoint: Endpoint,
  healthPath: string | undefined,
  timeoutMs: number,
): Promise<CheckFault | undefined> {
  const method = healthPath ? 'GET' : 'OPTIONS';
  const answer = await probeHttp(endpoint, { method, path: healthPath || '/', userAgent: 'headroom-check', timeoutMs });
  if (typeof answer !== 'number') return faultOf(answer);
  const healthy = !healthPath || (answer >= 200 && answer < 300);
  return healthy ? undefined : { kind: 'errors', reason: `${healthPath} answered ${answer}`, selfReported: true };
}

function faultOf(failure: ProbeFailure): BackendFault {
  if (failure.kind === 'silent') return HUNG;
  return { kind: failure.kind === 'unconnected' ? 'unreachable' : 'errors', reason: causeOf(failure.error) };
}
