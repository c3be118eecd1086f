/** Keeps a proxy serving through a redeploy. The old node hands it over to the new node that has the same port. */
import { Handover } from '../runtime/handover';
import { ReverseProxy, type GivenSettings } from './proxy';

/** Longer than the 15 s that Node-RED gives the other nodes to close. */
const HANDOVER_SECONDS = 20;

/** The key is the port, or the node's id if the port is 0. */
const handover = new Handover<number | string, { nodeId: string; proxy: ReverseProxy }>(
  ({ proxy }) => void proxy.close(),
);
const handoverKeys = new Set<number | string>();

export function claim(nodeId: string, settings: GivenSettings): ReverseProxy {
  const proxy = handover.claim(settings.port || nodeId)?.proxy;
  proxy?.configure({ ...settings, started: settings.autoStart || proxy.settings.started });
  return proxy ?? new ReverseProxy(settings);
}

export function handOver(nodeId: string, port: number, proxy: ReverseProxy): void {
  handover.leave(port || nodeId, { nodeId, proxy }, HANDOVER_SECONDS);
  handoverKeys.add(port || nodeId);
}

/**
 * Closes the proxies that no node has taken over. If a node could not start because of a mistake in the settings, its
 * proxy goes on serving the back ends that it had. No fleet checks those back ends now, so the proxy does.
 */
export function closeUnclaimed(awaitsCorrection: (nodeId: string) => boolean): void {
  for (const key of handoverKeys) {
    const left = handover.claim(key);
    if (left && awaitsCorrection(left.nodeId)) {
      left.proxy.route(left.proxy.backends.map((backend) => ({ ...backend, checkedByFleet: false })));
      handover.leave(key, left);
    } else {
      handoverKeys.delete(key);
      void left?.proxy.close();
    }
  }
}
