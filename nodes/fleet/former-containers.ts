/** Containers outlive a redeploy, so an edit that points their fleet elsewhere would leave them running for good. */
import { LABEL } from '../../src/fleet/providers/docker-container';
import type { Provider } from '../../src/fleet/providers/types';
import { Handover } from '../../src/runtime/handover';
import type { Host } from '../kit/define';
import type { FleetOptions } from './fleet-settings';

const lastDeployed = new Handover<string, { options: FleetOptions; provider: Provider }>();

/** For a fleet that closes with instances that may still run. */
export function leaveContainers(options: FleetOptions, provider: Provider, host: Host): void {
  if (options.provider === 'docker') lastDeployed.leave(host.id, { options, provider });
}

/** Those that no other fleet could own go with a change of provider. Any others that are left behind are told of. */
export async function settleFormerContainers(options: FleetOptions, host: Host): Promise<void> {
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
    await former.provider.dissolve?.();
  } finally {
    await former.provider.close();
  }
}
