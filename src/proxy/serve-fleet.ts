import type { Fleet } from '../fleet/types';
import type { ReverseProxy } from './proxy';

/** Routes to the fleet's instances and holds requests while its first one boots, until the returned function is called. */
export function serveFleet(proxy: ReverseProxy, fleet: Fleet): () => void {
  let lastBootFailed = false;
  const unlisten = fleet.onEvent(({ event }) => {
    if (event === 'failed' || event === 'ready') lastBootFailed = event === 'failed';
  });
  proxy.absence = () => {
    const { booting, unhealthy, min } = fleet.state();
    // An instance that has been asked for may take a while to show, but none comes soon after a failure.
    if (booting > 0 || (fleet.wanted > 0 && !lastBootFailed))
      return unhealthy || lastBootFailed ? 'recovering' : 'booting';
    return fleet.started && min === 0 && fleet.wanted === 0 ? 'asleep' : 'down';
  };
  const detach = fleet.attach(proxy);

  return () => {
    detach();
    unlisten();
    proxy.absence = () => 'down';
  };
}
