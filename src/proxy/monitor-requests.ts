import type { IncomingMessage } from 'node:http';
import type { ProxySettings } from './types';

/** Whether a request is from an uptime monitor. Such a request is no demand, and does not wake a fleet. */
export function isMonitorRequest(
  request: IncomingMessage,
  target: string,
  { monitorPaths, monitorAgents }: Pick<ProxySettings, 'monitorPaths' | 'monitorAgents'>,
): boolean {
  if (!monitorPaths.length && !monitorAgents.length) return false;
  // The proxy may answer a monitor with 200 itself, and must never confirm a request that changes something.
  if (!['GET', 'HEAD', 'OPTIONS'].includes(request.method ?? '')) return false;
  const [path] = target.split('?', 1);
  const agent = request.headers['user-agent']?.toLowerCase() ?? '';
  return (
    monitorPaths.some((chosen) => (chosen.endsWith('*') ? path.startsWith(chosen.slice(0, -1)) : path === chosen)) ||
    monitorAgents.some((chosen) => agent.includes(chosen.toLowerCase()))
  );
}
