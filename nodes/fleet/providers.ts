/** From a fleet's settings to its provider. */
import { hostname } from 'node:os';
import { resolve } from 'node:path';
import { fingerprint } from '../../src/fleet/providers/common';
import { FlowProvider } from '../../src/fleet/providers/flow';
import type { Launch } from '../../src/fleet/providers/local-process';
import { ProcessProvider } from '../../src/fleet/providers/process';
import { ThreadedProvider } from '../../src/fleet/providers/threaded';
import type { Provider } from '../../src/fleet/providers/types';
import { demoService, demoWorker } from '../../src/lab/demo/launch';
import type { Host } from '../kit/define';
import type { Red } from '../kit/red';
import { hasFailedToStart } from '../kit/register';
import { usersOf } from '../kit/users';
import type { FleetOptions } from './fleet-settings';

export function providerOf(settings: FleetOptions, host: Host): Provider {
  // A provider's thread gets a copy of the options, and a running broker cannot be copied.
  const options = { ...settings, lock: undefined };
  const { provider, allowance } = options;
  const http = options.role === 'http' && options.service !== 'demo-worker';
  if (provider === 'flow') return new FlowProvider(options.pollSeconds);
  if (provider === 'kubernetes' || provider === 'aws') {
    return new ThreadedProvider({ kind: provider, options: { ...options, http } });
  }
  if (provider === 'docker') {
    const label = options.owner ? { installation: '' } : { owner: host.id, installation: installationOf(host.red) };
    return new ThreadedProvider({ kind: provider, options: { ...options, ...environmentOf(options), ...label, http } });
  }
  const { red, id: owner } = host;
  const awaitsCorrection = (): boolean => hasFailedToStart(red, owner) && usersOf(owner).length > 0;
  return new ProcessProvider({ ...launchOf(options, red), owner, http, allowance, awaitsCorrection });
}

/** What to change when an instance does not listen where the fleet expects it to. */
export function listenAdviceOf({ provider, service, network, port }: FleetOptions): string | undefined {
  if (provider === 'process') return service === 'command' ? 'Make Command listen on 127.0.0.1:$PORT' : undefined;
  if (provider !== 'docker') return undefined;
  return network === 'host'
    ? 'Make the container listen on $PORT'
    : `Change Port, or listen on 0.0.0.0:$PORT (${port})`;
}

function launchOf(options: FleetOptions, red: Red): Launch {
  const { service, command } = options;
  if (service === 'demo')
    return demoService(options.demoBoot, options.allowance, options.demoCapacity, options.demoWork);
  if (service === 'demo-worker') return demoWorker(options.demoUrl || 'amqp://localhost', options.demoQueue);
  return { command, ...environmentOf(options), cwd: resolve(red.settings.userDir ?? '.', options.cwd) };
}

/** The same for one Node-RED through its restarts. With `readOnly` it cannot keep its id, and makes a new one each time. */
function installationOf({ settings }: Red): string {
  return fingerprint([settings.readOnly ? hostname() : settings.get('instanceId'), resolve(settings.userDir ?? '.')]);
}

/**
 * The key for saved secrets. Like the key for Node-RED's own credentials, it is stored outside the file that it
 * protects.
 */
export function stateSecretOf({ settings }: Red): string {
  return String(settings.get('credentialSecret') || settings.get('instanceId'));
}

/** A value that is taken from Node-RED's environment counts as a secret. */
function environmentOf({ env: variables }: FleetOptions): { env: Record<string, string>; secretNames: string[] } {
  const env: Record<string, string> = {};
  const secretNames: string[] = [];
  for (const [name, raw] of Object.entries(variables)) {
    if (typeof raw !== 'string' && typeof raw !== 'number' && typeof raw !== 'boolean') {
      throw new Error(`Environment: ${name} must be text or a number`);
    }
    const reference = /^\$\{(\w+)\}$/.exec(String(raw))?.[1];
    const value = reference ? process.env[reference] : String(raw);
    if (value === undefined) throw new Error(`Environment: ${name} refers to \${${reference}}, which is not set`);
    env[name] = value;
    if (reference) secretNames.push(name);
  }
  return { env, secretNames };
}
