/** Keeps a proxy serving through a redeploy: the old node parks it, and the new node on that port takes it over. */
import { Handover } from '../runtime/handover';
import { ReverseProxy, type GivenSettings } from './proxy';

/** Longer than the 15 s that Node-RED gives the other nodes to close. */
const PARKED_SECONDS = 20;

/** By port, or by the node's id where the port is any free one. */
const parked = new Handover<number | string, ReverseProxy>((proxy) => void proxy.close());

export function claim(nodeId: string, settings: GivenSettings): ReverseProxy {
  const proxy = parked.claim(settings.port || nodeId);
  proxy?.configure(settings);
  return proxy ?? new ReverseProxy(settings);
}

export function park(nodeId: string, port: number, proxy: ReverseProxy): void {
  parked.leave(port || nodeId, proxy, PARKED_SECONDS);
}

export function closeUnclaimed(): void {
  parked.discardAll();
}
