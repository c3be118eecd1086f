import { CpuMeter, type Counter } from '../cpu-meter';
import type { Instance, Reading } from '../types';
import { fingerprint, freePort, urlOf } from './common';
import { DockerApi } from './docker-api';
import type { Service } from './threaded';

export interface DockerOptions {
  socket: string;
  /** The value of the label that marks this fleet's containers. */
  owner: string;
  image: string;
  /** Replaces the image's own, through its shell. */
  command: string;
  env: Record<string, string>;
  /** Percent of one core: the CPU limit. */
  allowance: number;
  http: boolean;
  /** `bridge` publishes `port` on loopback, `host` gives each container a free port, and any other is joined by name. */
  network: string;
  port: number;
}

interface Container {
  Id: string;
  State: string;
  Status: string;
  Labels: Record<string, string>;
  Ports: { PrivatePort: number; PublicPort?: number }[] | null;
  NetworkSettings?: { Networks: Record<string, { IPAddress: string }> };
}

interface Stats {
  cpu_stats: { cpu_usage: { total_usage: number }; system_cpu_usage?: number; online_cpus?: number };
}

const LABEL = { owner: 'headroom.fleet', made: 'headroom.settings', port: 'headroom.port' };
const PARTING_SECONDS = 10;

/** Containers from one image. They bear the fleet's label, by which a later fleet adopts them. */
export class DockerProvider implements Service {
  private readonly api: DockerApi;
  private readonly made: string;
  private readonly meter = new CpuMeter((ids) => this.counters(ids));
  private readonly leaving = new Set<string>();

  constructor(private readonly options: DockerOptions) {
    this.api = new DockerApi(options.socket);
    this.made = fingerprint({ ...options, socket: '' });
  }

  async list(): Promise<Instance[]> {
    const all = (await this.owned()).map((container) => this.instanceOf(container));
    const instances = all.filter(({ id }) => !this.leaving.has(id));
    await Promise.all(instances.filter(({ ended }) => ended).map(({ id }) => this.delete(id)));
    return instances;
  }

  async create(count: number): Promise<void> {
    const { api, options } = this;
    await api.ensureImage(options.image);
    const promised = (await this.owned()).map((container) => this.instanceOf(container).url);
    for (let made = 0; made < count; made++) {
      const port = options.http && options.network === 'host' ? await freePort(promised) : options.port;
      promised.push(urlOf('127.0.0.1', port));
      const { Id } = await api.call<{ Id: string }>('POST', '/containers/create', { body: this.specification(port) });
      try {
        await api.call('POST', `/containers/${Id}/start`);
      } catch (error) {
        await this.delete(Id);
        throw error;
      }
    }
  }

  async remove(id: string, graceSeconds: number): Promise<void> {
    if (!(await this.owned()).some(({ Id }) => shortId(Id) === id)) return;
    this.leaving.add(id);
    try {
      await this.api.call('POST', `/containers/${id}/stop`, { query: { t: Math.ceil(graceSeconds) }, allow: [404] });
      await this.delete(id);
    } finally {
      this.leaving.delete(id);
    }
  }

  measure(ids: string[]): Promise<Reading[]> {
    return this.meter.measure(ids);
  }

  async dissolve(): Promise<void> {
    await Promise.all((await this.owned()).map(({ Id }) => this.remove(shortId(Id), PARTING_SECONDS)));
  }

  private owned(): Promise<Container[]> {
    const filters = JSON.stringify({ label: [`${LABEL.owner}=${this.options.owner}`] });
    return this.api.call('GET', '/containers/json', { query: { all: true, filters } });
  }

  /** 409 means that its removal is already under way. */
  private delete(id: string): Promise<void> {
    return this.api.call('DELETE', `/containers/${id}`, { query: { force: true, v: true }, allow: [404, 409] });
  }

  private specification(port: number): object {
    const { owner, image, command, env, allowance, http, network } = this.options;
    const published = http && network === 'bridge';
    return {
      Image: image,
      Cmd: command ? ['/bin/sh', '-c', command] : undefined,
      Env: Object.entries(http ? { ...env, PORT: port } : env).map(([name, value]) => `${name}=${value}`),
      Labels: { [LABEL.owner]: owner, [LABEL.made]: this.made, ...(http && { [LABEL.port]: String(port) }) },
      ExposedPorts: published ? { [`${port}/tcp`]: {} } : undefined,
      HostConfig: {
        NanoCpus: Math.round(allowance * 1e7),
        NetworkMode: network,
        PortBindings: published ? { [`${port}/tcp`]: [{ HostIp: '127.0.0.1', HostPort: '' }] } : undefined,
      },
    };
  }

  private instanceOf({ Id, State, Status, Labels, Ports, NetworkSettings }: Container): Instance {
    const port = Number(Labels[LABEL.port]);
    const published = Ports?.find((mapping) => mapping.PrivatePort === port)?.PublicPort;
    const [[network, { IPAddress }] = ['', { IPAddress: '' }]] = Object.entries(NetworkSettings?.Networks ?? {});
    const host = published || network === 'host' ? '127.0.0.1' : IPAddress;
    const url = port && host ? urlOf(host, published ?? port) : undefined;
    return {
      id: shortId(Id),
      url,
      running: State === 'running' && (!port || !!url) && !/health: starting|unhealthy/.test(Status),
      outdated: Labels[LABEL.made] !== this.made,
      ended: ['exited', 'dead', 'removing'].includes(State) ? `the container has stopped: ${Status}` : undefined,
    };
  }

  /** A stopped container answers with zeros, which is no reading. */
  private async counters(ids: string[]): Promise<Map<string, Counter>> {
    const counters = new Map<string, Counter>();
    const request = { query: { stream: false, 'one-shot': true }, allow: [404, 409] };
    const read = async (id: string): Promise<void> => {
      const stats = (await this.api.call<Stats | undefined>('GET', `/containers/${id}/stats`, request))?.cpu_stats;
      if (!stats?.system_cpu_usage || !stats.online_cpus) return;
      const allowed = (stats.system_cpu_usage / stats.online_cpus) * (this.options.allowance / 100);
      counters.set(id, { used: stats.cpu_usage.total_usage, allowed });
    };
    await Promise.all(ids.map(read));
    return counters;
  }
}

function shortId(id: string): string {
  return id.slice(0, 12);
}
