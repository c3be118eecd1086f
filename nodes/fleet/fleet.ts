import { resolve } from 'node:path';
import { LiveFleet, type Remembered } from '../../src/fleet/live-fleet';
import { FlowProvider } from '../../src/fleet/providers/flow';
import type { Launch } from '../../src/fleet/providers/local-process';
import { ProcessProvider } from '../../src/fleet/providers/process';
import { ThreadedProvider } from '../../src/fleet/providers/threaded';
import type { Fleet, Provider } from '../../src/fleet/types';
import { demoService, demoWorker } from '../../src/lab/demo/launch';
import { Rig } from '../../src/lab/rig';
import { isRecord } from '../../src/values';
import { defineConfig, type Host } from '../kit/define';
import type { Options } from '../kit/settings';
import { settings } from './fleet-settings';
import { failureOf } from './fleet-status';
import { simulatedFleet } from './simulated-settings';

type FleetOptions = Options<typeof settings>;

export interface FleetService {
  fleet: Fleet;
  rig: Rig;
  /** Resolves once the fleet knows whether it is started, and whether it is only watched. */
  restored?: Promise<void>;
}

const VERSION = 1;

export const fleet = defineConfig({
  type: 'headroom-fleet',
  summary: 'A set of equal instances that a monitor watches, an allocator resizes and a proxy sends requests to.',
  labelledBy: 'provider',
  settings,
  start(options, host) {
    const simulation = options.provider === 'simulated' ? simulatedFleet(options) : undefined;
    const service: FleetService = { fleet: simulation ?? live(options, host), rig: new Rig(simulation) };
    if (options.autoStart) service.fleet.start();
    return { service, close: (removed) => service.fleet.close(removed) };
  },
});

function live(options: FleetOptions, host: Host): Fleet {
  const { provider, deployment, group } = options;
  const memory = host.memory();
  // Having started one fleet is no leave to take over another.
  const identity = { version: VERSION, of: [provider, deployment, group].join() };
  const fleet = new LiveFleet(providerOf(options, host), options, {
    remember: (state) => void memory.save({ ...identity, ...state }),
    unheard: (event) => host.report(failureOf(event)),
  });
  const isOurs = (saved: unknown): saved is Remembered =>
    isRecord(saved) && saved.version === VERSION && saved.of === identity.of;
  memory
    .load((state) => state)
    .then(
      (saved) => fleet.resume(isOurs(saved) ? saved : undefined),
      (error) => host.report(error),
    );
  return fleet;
}

function providerOf(options: FleetOptions, host: Host): Provider {
  const { provider, command, allowance, port } = options;
  const http = options.role === 'http' && options.service !== 'demo-worker';
  const env = environmentOf(options.env);
  if (provider === 'flow') return new FlowProvider(options.pollSeconds);
  if (provider === 'kubernetes' || provider === 'aws')
    return new ThreadedProvider({ kind: provider, options: { ...options, http } });
  if (provider === 'docker') {
    const { socket, image, network } = options;
    const docker = { socket, owner: options.owner || host.id, image, command, env, allowance, http, network, port };
    return new ThreadedProvider({ kind: provider, options: docker });
  }
  return new ProcessProvider({ ...launchOf(options, env, host), owner: host.id, http, allowance });
}

function launchOf(options: FleetOptions, env: Launch['env'], { red }: Host): Launch {
  const { service, command } = options;
  if (service === 'demo') return demoService(options.demoBoot, options.allowance, options.demoCapacity);
  if (service === 'demo-worker') return demoWorker(options.demoUrl || 'amqp://localhost', options.demoQueue);
  if (!command) throw new Error('Command is required, or choose the demo service');
  return { command, env, cwd: resolve(red.settings.userDir ?? '.', options.cwd) };
}

function environmentOf(variables: Record<string, unknown>): Record<string, string> {
  const valueOf = (name: string, raw: unknown): string => {
    if (typeof raw !== 'string' && typeof raw !== 'number' && typeof raw !== 'boolean')
      throw new Error(`Environment: ${name} must be text or a number`);
    const reference = /^\$\{(\w+)\}$/.exec(String(raw))?.[1];
    const value = reference ? process.env[reference] : String(raw);
    if (value === undefined) throw new Error(`Environment: ${name} refers to \${${reference}}, which is not set`);
    return value;
  };
  return Object.fromEntries(Object.entries(variables).map(([name, raw]) => [name, valueOf(name, raw)]));
}
