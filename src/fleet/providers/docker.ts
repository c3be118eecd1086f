import { setTimeout as sleep } from 'node:timers/promises';
import { monotonicSeconds } from '../clock';
import { CpuCounters, type CpuCounter } from '../cpu-counters';
import { LAST_LINES } from '../output-log';
import type { OutputLine } from '../types';
import { REMOVE_ALL_GRACE_SECONDS, freePort, urlOf } from './common';
import { DockerApi } from './docker-api';
import { addressOf, copyOf, idOf, instanceOf, LABEL, specificationOf, versionOf, withPort } from './docker-container';
import type { Container, ContainerOptions, Inspection, Specification } from './docker-container';
import { followLog } from './docker-logs';
import { InstanceOutput, redactor } from './instance-output';
import type { CpuReading, Instance, Listing, ProviderService, Version } from './types';

export interface DockerOptions extends ContainerOptions {
  socket: string;
  /** The variables of `env` that are to be kept out of the output. */
  secretNames: string[];
}

/** The log of a container that has stopped ends at once, unless the daemon is stuck. */
const LOG_END_MS = 2000;
const NO_CPU_LIMIT =
  'This Docker host cannot limit CPU, so containers run without a limit. CPU is still measured against CPU allowance';

/** Containers from one image. They bear the fleet's label, by which a later fleet adopts them. */
export class DockerProvider implements ProviderService {
  private readonly api: DockerApi;
  private readonly version: string;
  private readonly specification: Specification;
  /** By version, a copy of a container that has run. It names the image by its id, which stays when the tag moves on. */
  private readonly copies = new Map<string, Specification>();
  /** By id, the logs that are followed. */
  private readonly logs = new Map<string, Promise<string | undefined>>();
  private readonly counters = new CpuCounters((ids) => this.readCounters(ids));
  private readonly leaving = new Set<string>();
  /** The daemon has refused a CPU limit, as it does where the kernel has no CFS quotas. */
  private refusesCpuLimit = false;

  constructor(
    private readonly options: DockerOptions,
    private readonly emit: (output: OutputLine) => void,
  ) {
    this.api = new DockerApi(options.socket);
    this.version = versionOf(options);
    this.specification = specificationOf(options);
  }

  async list(watchOnly: boolean): Promise<Listing> {
    const instances = (await this.owned())
      .map((container) => instanceOf(container, this.version))
      .filter(({ id, foreign, ended }) => !this.leaving.has(id) && !(ended && (foreign || watchOnly)));

    const ids = new Set(instances.map(({ id }) => id));
    for (const id of this.logs.keys()) if (!ids.has(id)) this.logs.delete(id);
    for (const instance of instances) {
      if (!instance.version) continue;
      await this.learnVersion(instance.id, instance.version);
      const specification = this.copies.get(instance.version) ?? (instance.outdated ? undefined : this.specification);
      instance.launch = specification;
      this.follow(instance.id, specification, instance.ended ? LAST_LINES : 0);
    }
    await Promise.all(instances.filter(({ ended }) => ended).map((instance) => this.clearAway(instance)));
    return { instances, version: this.version, notice: this.refusesCpuLimit ? NO_CPU_LIMIT : undefined };
  }

  async create(count: number, earlier: Version | undefined): Promise<void> {
    const { api } = this;
    const specification = (earlier?.launch as Specification | undefined) ?? this.specification;
    await api.ensureImage(specification.Image);

    const needsFreePort = !!specification.Labels[LABEL.port] && specification.HostConfig.NetworkMode === 'host';
    const reserved = new Set((await this.owned()).map(addressOf));
    for (let made = 0; made < count; made++) {
      const port = needsFreePort ? await freePort(reserved) : undefined;
      if (port) reserved.add(urlOf('127.0.0.1', port));
      const body = port ? withPort(specification, port) : specification;
      const id = await this.createContainer(body);
      try {
        await api.call('POST', `/containers/${id}/start`);
      } catch (error) {
        await this.delete(id);
        throw error;
      }
      this.follow(id, specification, 'all');
    }
  }

  async remove(id: string, graceSeconds: number): Promise<void> {
    if (!(await this.owned()).some((container) => idOf(container) === id)) return;
    this.leaving.add(id);
    const log = this.logs.get(id);
    try {
      await this.api.call('POST', `/containers/${id}/stop`, { query: { t: Math.ceil(graceSeconds) }, allow: [404] });
      await Promise.race([log, sleep(LOG_END_MS)]);
      await this.delete(id);
    } finally {
      this.leaving.delete(id);
    }
  }

  measure(ids: string[]): Promise<CpuReading[]> {
    return this.counters.measure(ids);
  }

  async removeAll(): Promise<void> {
    const started = (await this.owned()).filter(({ Labels }) => Labels[LABEL.version]);
    await Promise.all(started.map((container) => this.remove(idOf(container), REMOVE_ALL_GRACE_SECONDS)));
  }

  private async createContainer(specification: Specification): Promise<string> {
    const { HostConfig } = specification;
    const body = this.refusesCpuLimit
      ? { ...specification, HostConfig: { ...HostConfig, NanoCpus: undefined } }
      : specification;
    try {
      return idOf(await this.api.call<{ Id: string }>('POST', '/containers/create', { body }));
    } catch (error) {
      if (!body.HostConfig.NanoCpus || !/NanoCPUs can ?not be set/i.test(String(error))) throw error;
      this.refusesCpuLimit = true;
      return this.createContainer(specification);
    }
  }

  /** A container that names no installation belongs to any fleet that has its label. */
  private async owned(): Promise<Container[]> {
    const { owner, installation } = this.options;
    const filters = JSON.stringify({ label: [`${LABEL.owner}=${owner}`] });
    const labelled = await this.api.call<Container[]>('GET', '/containers/json', { query: { all: true, filters } });
    return labelled.filter(
      ({ Labels }) => !installation || (Labels[LABEL.installation] || installation) === installation,
    );
  }

  private async learnVersion(id: string, version: string): Promise<void> {
    if (this.copies.has(version)) return;
    const found = await this.api.call<Inspection | undefined>('GET', `/containers/${id}/json`, { allow: [404] });
    if (found) this.copies.set(version, copyOf(found));
  }

  private follow(id: string, specification: Specification | undefined, tail: number | 'all'): void {
    if (this.logs.has(id)) return;
    const variables = specification?.Env.map((entry) => entry.split(/=(.*)/s, 2)) ?? [];
    const redact = redactor(Object.fromEntries(variables) as Record<string, string>, this.options.secretNames);
    const output = new InstanceOutput(redact, (line) => this.emit({ id, ...line }));
    this.logs.set(id, followLog(this.api, id, tail, output));
  }

  /** Deletes a container that has ended, and adds its last error to the cause. */
  private async clearAway(instance: Instance): Promise<void> {
    const lastError = await Promise.race([this.logs.get(instance.id), sleep(LOG_END_MS, undefined)]);
    if (lastError) instance.ended += `: ${lastError}`;
    await this.delete(instance.id);
  }

  /** 409 means that its removal is already under way. */
  private delete(id: string): Promise<void> {
    return this.api.call('DELETE', `/containers/${id}`, { query: { force: true, v: true }, allow: [404, 409] });
  }

  /** Against the time that has passed, since Podman's `system_cpu_usage` leaves out idle time. A stopped container has 0. */
  private async readCounters(ids: string[]): Promise<Map<string, CpuCounter>> {
    type Stats = { cpu_stats?: { cpu_usage?: { total_usage?: number } } } | undefined;
    const counters = new Map<string, CpuCounter>();
    const request = { query: { stream: false, 'one-shot': true }, allow: [404, 409] };
    const read = async (id: string): Promise<void> => {
      const stats = await this.api.call<Stats>('GET', `/containers/${id}/stats`, request);
      const nanoseconds = stats?.cpu_stats?.cpu_usage?.total_usage;
      const allowed = monotonicSeconds() * (this.options.allowance / 100);
      if (nanoseconds) counters.set(id, { used: nanoseconds / 1e9, allowed });
    };
    await Promise.all(ids.map(read));
    return counters;
  }
}
