/** How a fleet's container is specified, and how a listed one is read. */
import { fingerprint, urlOf } from './common';
import type { Instance } from './types';

export interface ContainerOptions {
  /** The value of the label that marks this fleet's containers. */
  owner: string;
  /** Tells this Node-RED's containers from those of another that runs the same flow. Empty: all with the label are meant. */
  installation: string;
  image: string;
  /** Replaces the image's entry point and command, through its shell. */
  command: string;
  env: Record<string, string>;
  /** Percent of one core: the CPU limit. */
  allowance: number;
  http: boolean;
  /** `bridge` publishes `port` on loopback, `host` gives each container a free port, and any other is joined by name. */
  network: string;
  port: number;
}

/** As `/containers/json` lists it. */
export interface Container {
  Id: string;
  State: string;
  Status: string;
  /** Seconds since 1970. */
  Created: number;
  Labels: Record<string, string>;
  Ports: { PrivatePort: number; PublicPort?: number }[] | null;
  NetworkSettings?: { Networks: Record<string, { IPAddress: string }> };
}

/** The body of `/containers/create`. */
export interface Specification {
  Image: string;
  Entrypoint?: string[];
  Cmd?: string[];
  StopSignal?: string;
  Env: string[];
  Labels: Record<string, string>;
  ExposedPorts?: object;
  HostConfig: { NanoCpus?: number; NetworkMode: string; PortBindings?: object };
}

export const LABEL = {
  owner: 'headroom.fleet',
  installation: 'headroom.installation',
  version: 'headroom.settings',
  port: 'headroom.port',
};

/**
 * Runs the command in $1. A shell that is a container's first process hands no signal on, and the container ends with
 * it. This one gives SIGTERM to all that the command has started, and stays until they have finished.
 */
const SUPERVISING_SHELL = `
finish() {
  trap '' TERM; kill -s TERM 0; wait
  while [ $$ = 1 ] && kill -0 -1 2>/dev/null; do sleep 1; done
  exit 0
}
trap finish TERM
/bin/sh -c "$1" & wait $!`;

export function versionOf({ image, command, env, allowance, http, network, port }: ContainerOptions): string {
  return fingerprint({ image, command, env, allowance, http, network, port });
}

export function specificationOf(options: ContainerOptions): Specification {
  const { owner, installation, image, command, env, allowance, http, network, port } = options;
  const published = http && network === 'bridge';
  const specification: Specification = {
    Image: image,
    ...(command && { Entrypoint: ['/bin/sh', '-c', SUPERVISING_SHELL, 'sh'], Cmd: [command], StopSignal: 'SIGTERM' }),
    Env: Object.entries(env).map(([name, value]) => `${name}=${value}`),
    Labels: { [LABEL.owner]: owner, [LABEL.installation]: installation, [LABEL.version]: versionOf(options) },
    ExposedPorts: published ? { [`${port}/tcp`]: {} } : undefined,
    HostConfig: {
      NanoCpus: Math.round(allowance * 1e7),
      NetworkMode: network,
      PortBindings: published ? { [`${port}/tcp`]: [{ HostIp: '127.0.0.1', HostPort: '' }] } : undefined,
    },
  };
  return http ? withPort(specification, port) : specification;
}

export function withPort(specification: Specification, port: number): Specification {
  const Env = [...specification.Env.filter((entry) => !entry.startsWith('PORT=')), `PORT=${port}`];
  return { ...specification, Env, Labels: { ...specification.Labels, [LABEL.port]: String(port) } };
}

/** As `/containers/{id}/json` describes it. `Image` is the image's id, which stays when its tag moves on. */
export interface Inspection {
  Image: string;
  Config: Omit<Specification, 'HostConfig'>;
  HostConfig: Specification['HostConfig'];
}

/** The specification of another container like this one. */
export function copyOf({ Image, Config, HostConfig }: Inspection): Specification {
  const { Entrypoint, Cmd, StopSignal, Env, Labels, ExposedPorts } = Config;
  const { NanoCpus, NetworkMode, PortBindings } = HostConfig;
  const limitsAndNetwork = { NanoCpus, NetworkMode, PortBindings };
  return { Image, Entrypoint, Cmd, StopSignal, Env: Env ?? [], Labels, ExposedPorts, HostConfig: limitsAndNetwork };
}

export function idOf({ Id }: Pick<Container, 'Id'>): string {
  return Id.slice(0, 12);
}

/** One that is still `created` was left by a start that was broken off. */
export function instanceOf(container: Container, currentVersion: string): Instance {
  const { State, Status, Created, Labels } = container;
  const version = Labels[LABEL.version] as string | undefined;
  const url = addressOf(container);
  const exitCode = /^Exited \((\d+)\)/.exec(Status)?.[1];
  const hasEnded = ['created', 'exited', 'dead', 'removing'].includes(State);
  return {
    id: idOf(container),
    url,
    host: Object.values(container.NetworkSettings?.Networks ?? {})[0]?.IPAddress || undefined,
    running: State === 'running' && (!Labels[LABEL.port] || !!url) && !/health: starting|unhealthy/.test(Status),
    version,
    outdated: !!version && version !== currentVersion,
    foreign: !version,
    ageSeconds: Math.max(0, Date.now() / 1000 - Created),
    ended: hasEnded ? (exitCode ? `it exited with code ${exitCode}` : `its container is ${State}`) : undefined,
  };
}

export function addressOf({ Labels, Ports, NetworkSettings }: Container): string | undefined {
  const port = Number(Labels[LABEL.port]);
  if (!port) return undefined;
  const published = Ports?.find((mapping) => mapping.PrivatePort === port && mapping.PublicPort)?.PublicPort;
  const networks = NetworkSettings?.Networks ?? {};
  const host = published || 'host' in networks ? '127.0.0.1' : Object.values(networks)[0]?.IPAddress;
  return host ? urlOf(host, published ?? port) : undefined;
}
