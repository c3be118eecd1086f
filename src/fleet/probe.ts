import { once } from 'node:events';
import http, { type IncomingMessage } from 'node:http';
import https from 'node:https';
import { connect } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';

const PATIENCE_MS = 2000;
/** Docker accepts on a published port before the container listens, and then hangs up at once. */
const STAYS_OPEN_MS = 50;

/** Whether an instance is ready: its health path answers 2xx or, without one, its port accepts a connection. */
export function isReady(url: string, healthPath: string): Promise<boolean> {
  const signal = AbortSignal.timeout(PATIENCE_MS);
  return (healthPath ? answers(new URL(url), healthPath, signal) : accepts(new URL(url), signal)).catch(() => false);
}

async function answers(url: URL, path: string, signal: AbortSignal): Promise<boolean> {
  // As with Kubernetes' probes, the certificate is not checked: nothing is sent, and the proxy checks it for traffic.
  const options = { path, signal, agent: false, rejectUnauthorized: false };
  const request = (url.protocol === 'https:' ? https : http).get(url, options).on('error', () => {});
  const [{ statusCode = 0 }] = (await once(request, 'response')) as [IncomingMessage];
  request.destroy();
  return statusCode >= 200 && statusCode < 300;
}

async function accepts({ hostname, port, protocol }: URL, signal: AbortSignal): Promise<boolean> {
  const address = { host: hostname.replace(/^\[|\]$/g, ''), port: Number(port) || (protocol === 'https:' ? 443 : 80) };
  const socket = connect(address).on('error', () => {});
  try {
    await once(socket.resume(), 'connect', { signal });
    await sleep(STAYS_OPEN_MS);
    return socket.readable;
  } finally {
    socket.destroy();
  }
}
