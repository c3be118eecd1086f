/** Keeps a proxy serving through a redeploy: the old node parks it, and the new node on that port takes it over. */
import { ReverseProxy } from './proxy';
import type { ProxySettings } from './types';

/** Longer than the 15 s that Node-RED gives the other nodes to close. */
const PARKED_MS = 20_000;

const parked = new Map<number, { proxy: ReverseProxy; expiry: NodeJS.Timeout }>();

export function claim(settings: ProxySettings): ReverseProxy {
  const proxy = unpark(settings.port);
  proxy?.configure(settings);
  return proxy ?? new ReverseProxy(settings);
}

export function park(port: number, proxy: ReverseProxy): void {
  close(port);
  parked.set(port, { proxy, expiry: setTimeout(close, PARKED_MS, port).unref() });
}

export function closeUnclaimed(): void {
  for (const port of parked.keys()) close(port);
}

function close(port: number): void {
  void unpark(port)?.close();
}

function unpark(port: number): ReverseProxy | undefined {
  const entry = parked.get(port);
  parked.delete(port);
  clearTimeout(entry?.expiry);
  return entry?.proxy;
}
