import type { Fleet } from '../fleet/types';
import type { ReverseProxy } from './proxy';

/** Routes to the fleet's instances and holds requests while its first one boots, until the returned function is called. */
export function serveFleet(proxy: ReverseProxy, fleet: Fleet): () => void {
  let lastBootFailed = false;
  const unlisten = fleet.onEvent(({ event }) => {
    if (event === 'failed' || event === 'ready') lastBootFailed = event === 'failed';
  });
  proxy.noBackendReason = () => {
    const { booting, unhealthy, min } = fleet.state();
    // An instance that was requested may not be listed yet. After a failed start, the next start is delayed.
    if (booting > 0 || (fleet.wanted > 0 && !lastBootFailed))
      return unhealthy || lastBootFailed ? 'recovering' : 'booting';
    return fleet.started && min === 0 && fleet.wanted === 0 ? 'asleep' : 'down';
  };
  const detach = fleet.attach(proxy);

  return () => {
    detach();
    unlisten();
    proxy.noBackendReason = () => 'down';
  };
}
