/**
 * Containers keep running through a redeploy. After an edit of the provider, label or socket, no fleet would remove
 * them.
 */
import { LABEL } from '../../src/fleet/providers/docker-container';
import type { Provider } from '../../src/fleet/providers/types';
import { Handover } from '../../src/runtime/handover';
import type { Host } from '../kit/define';
import type { FleetOptions } from './fleet-settings';

const lastDeployed = new Handover<string, { options: FleetOptions; provider: Provider }>();

/** For a fleet that closes with instances that may still run. */
export function rememberContainers(options: FleetOptions, provider: Provider, host: Host): void {
  if (options.provider === 'docker') lastDeployed.leave(host.id, { options, provider });
}

/**
 * After a change of provider, removes the containers that no other fleet could own. Other containers that are left are
 * logged.
 */
export async function cleanUpFormerContainers(options: FleetOptions, host: Host): Promise<void> {
  const former = lastDeployed.claim(host.id);
  if (!former) return;
  const { socket, owner } = former.options;
  const isStillDocker = options.provider === 'docker';
  if (isStillDocker && options.socket === socket && options.owner === owner) return;
  if (isStillDocker || owner) {
    const label = `${LABEL.owner}=${owner || host.id}`;
    return host.warn(
      `Remove this fleet's former containers if they are not needed: ${label} at ${socket} is left running`,
    );
  }
  try {
    await former.provider.removeAll?.();
  } finally {
    await former.provider.close();
  }
}
