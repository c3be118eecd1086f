/** Keeps a proxy serving through a redeploy: the old node parks it, and the new node on that port takes it over. */
import { Handover } from '../runtime/handover';
import { ReverseProxy, type GivenSettings } from './proxy';

/** Longer than the 15 s that Node-RED gives the other nodes to close. */
const PARKED_SECONDS = 20;

/** By port, or by the node's id where the port is any free one. */
const parked = new Handover<number | string, { nodeId: string; proxy: ReverseProxy }>(
  ({ proxy }) => void proxy.close(),
);
const parkedKeys = new Set<number | string>();

export function claim(nodeId: string, settings: GivenSettings): ReverseProxy {
  const proxy = parked.claim(settings.port || nodeId)?.proxy;
  proxy?.configure({ ...settings, started: settings.autoStart || proxy.settings.started });
  return proxy ?? new ReverseProxy(settings);
}

export function park(nodeId: string, port: number, proxy: ReverseProxy): void {
  parked.leave(port || nodeId, { nodeId, proxy }, PARKED_SECONDS);
  parkedKeys.add(port || nodeId);
}

/**
 * Closes the proxies that no node has taken over. A proxy whose node `awaitsCorrection` of a mistake in the settings goes
 * on serving the back ends that it had. No fleet checks those now, so the proxy does.
 */
export function closeUnclaimed(awaitsCorrection: (nodeId: string) => boolean): void {
  for (const key of parkedKeys) {
    const left = parked.claim(key);
    if (left && awaitsCorrection(left.nodeId)) {
      left.proxy.route(left.proxy.backends.map((backend) => ({ ...backend, checkedByFleet: false })));
      parked.leave(key, left);
    } else {
      parkedKeys.delete(key);
      void left?.proxy.close();
    }
  }
}
