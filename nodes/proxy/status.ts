import type { ReverseProxy } from '../../src/proxy/proxy';
import type { Statistics } from '../../src/proxy/types';
import { brief } from '../../src/values';
import type { Host } from '../kit/define';
import type { Status } from '../kit/status';

/** While the proxy does not listen, the status keeps the reason. */
export function showProxy(
  status: Status,
  proxy: ReverseProxy,
  statistics: Statistics | undefined,
  awaitsFleet: boolean,
): void {
  if (!proxy.settings.started) return status.idle(`stopped: ${awaitsFleet ? 'start the fleet' : 'send start'}`);
  if (!proxy.url) return;
  const { rate = 0, errors = 0 } = statistics ?? {};
  const { length } = proxy.backends;
  const { waiting } = proxy.occupancy();
  const port = proxy.settings.port ? '' : `port ${proxy.port}: `;
  const traffic = `${brief(rate)} requests/s${errors ? `, ${errors} failed` : ''}`;
  const total = `${length} back end${length === 1 ? '' : 's'}`;

  if (!length) {
    status.waiting(`${port}listening, no back end is ready${waiting ? `, ${waiting} waiting` : ''}`);
  } else if (proxy.faults.size) {
    const [{ reason }] = proxy.faults.values();
    const outCount = [...proxy.faults.values()].filter(({ out }) => out).length;
    const verb = `${proxy.faults.size === 1 ? 'is' : 'are'} ${outCount === proxy.faults.size ? 'down' : 'failing'}`;
    const names = [...proxy.faults.keys()].join(', ');
    status.waiting(`${port}${names} ${verb} (${reason}), ${outCount} of ${total} out, ${traffic}`);
  } else {
    status.ok(`${port}${traffic}, ${total}`);
  }
}

/** Logs when a back end begins to fail and when it is back, until the returned function is called. */
export function logHealthChanges(proxy: ReverseProxy, host: Host): () => void {
  const logged = new Set<string>();
  return proxy.onEvent((event) => {
    if (event.event === 'failing' && !logged.has(event.id))
      host.warn(`${event.id} is ${event.fault.out ? 'down' : 'failing'}: ${event.fault.reason}`);
    if (event.event === 'recovered') host.log(`${event.id} is up again`);
    logged.clear();
    for (const id of proxy.faults.keys()) logged.add(id);
  });
}
