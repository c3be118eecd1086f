import { LiveFleet } from '../../src/fleet/live-fleet';
import type { Usage } from '../../src/fleet/live-fleet-options';
import { watchMetrics } from '../../src/fleet/metrics';
import { restoreFleet, storedForm, freshState, type SavedFleet } from '../../src/fleet/saved-state';
import type { Fleet, FleetEvent } from '../../src/fleet/types';
import { Rig } from '../../src/lab/rig';
import { defineConfig, type Host } from '../kit/define';
import { onFlowsStarted } from '../kit/deploys';
import { usersOf } from '../kit/users';
import { keepLock } from './fleet-lock';
import { settings, type FleetOptions } from './fleet-settings';
import { rememberContainers, cleanUpFormerContainers } from './former-containers';
import { listenAdviceOf, providerOf, stateSecretOf } from './providers';
import { simulatedFleet } from './simulated-settings';

export interface FleetService {
  id: string;
  fleet: Fleet;
  rig: Rig;
  /** Resolves once the fleet knows whether it is started, and whether it is only watched. */
  restored?: Promise<void>;
}

interface Running {
  service: FleetService;
  close(removed: boolean): Promise<void>;
}

export const fleet = defineConfig({
  type: 'headroom-fleet',
  summary: 'A set of equal instances that a monitor watches, an allocator resizes and a proxy sends requests to.',
  labelledBy: 'provider',
  settings,
  start(options, host) {
    const running = options.provider === 'simulated' ? runSimulated(options, host) : runLive(options, host);
    cleanUpFormerContainers(options, host).catch((error) => host.report(error));
    running.service.rig.markers.add((sample) => (sample.fleet.id = host.id));
    host.metrics(watchMetrics(running.service.fleet));
    return running;
  },
});

function runSimulated(options: FleetOptions, host: Host): Running {
  const fleet = simulatedFleet(options);
  if (options.autoStart) fleet.start();
  host.query('instances', () => ({ instances: fleet.state().instances }));
  let wasUnused = false;
  const unwatch = onFlowsStarted(() => {
    const usage = usageOf(host.id);
    if (usage === 'unused') fleet.stop();
    else if (wasUnused && options.autoStart) fleet.start();
    wasUnused = usage === 'unused';
  });
  return {
    service: { id: host.id, fleet, rig: new Rig(fleet) },
    close() {
      unwatch();
      return fleet.close();
    },
  };
}

function runLive(options: FleetOptions, host: Host): Running {
  const kept = keepLock(options, host);
  const memory = host.memory();
  const secret = stateSecretOf(host.red);
  let lastSaved = JSON.stringify(freshState());
  const save = (state: SavedFleet): void => {
    const text = JSON.stringify(state);
    if (text !== lastSaved) void memory.save(storedForm(state, options, secret));
    lastSaved = text;
  };
  const fleet = new LiveFleet(
    providerOf(options, host),
    { ...options, listenAdvice: listenAdviceOf(options) },
    save,
    kept?.lock,
  );
  if (kept) logLock(fleet, kept.lock.queue, host);
  fleet.onEvent((event) => log(event, host));
  host.query('instances', () => ({ instances: fleet.details(), warning: fleet.state().warning }));

  const loaded = memory
    .load((stored) => restoreFleet(stored, options, secret, (text) => host.warn(text)))
    .then((saved) => saved && fleet.restore(saved));
  let onRestored: () => void;
  const restored = new Promise<void>((resolve) => (onRestored = resolve));
  const unwatch = onFlowsStarted(() => {
    const usage = usageOf(host.id);
    void loaded.then(() => {
      fleet.use(usage).catch((error) => host.report(error));
      onRestored();
    });
  });

  return {
    service: { id: host.id, fleet, rig: new Rig(), restored },
    async close(removed) {
      unwatch();
      await loaded;
      await fleet.close(removed).finally(() => kept?.close(removed));
      if (!removed && fleet.hasRun) rememberContainers(options, fleet.provider, host);
    },
  };
}

/** An allocator whose Dry run cannot be read counts as a dry one. */
function usageOf(id: string): Usage {
  const users = usersOf(id);
  const allocators = users.filter(({ type }) => type === 'headroom-allocator');
  if (!users.length) return 'unused';
  return allocators.length && allocators.every(({ values }) => values.dryRun !== false) ? 'shadow' : 'active';
}

function logLock(fleet: Fleet, queue: string, host: Host): void {
  let logged: string | undefined;
  fleet.onChange(() => {
    const { standby, shadow } = fleet.state();
    const text =
      standby === 'elsewhere' ? `Another Node-RED holds ${queue}` : shadow ? undefined : `This Node-RED holds ${queue}`;
    if (text && text !== logged && fleet.started) host.log(text);
    logged = text;
  });
}

function log({ event, id, reason, output = [] }: FleetEvent, host: Host): void {
  const subject = id ? `${id} ${event}` : undefined;
  const text = [[subject, reason].filter(Boolean).join(': '), ...output].join('\n  ');
  if (event === 'failed' || event === 'unhealthy' || event === 'warning') host.warn(text);
  else host.log(text);
}
