import { setImmediate as nextTurn } from 'node:timers/promises';
import { Handover } from '../../runtime/handover';
import { monotonicSeconds } from '../clock';
import { CpuCounters, type CpuCounter } from '../cpu-counters';
import type { OutputLine } from '../types';
import { REMOVE_ALL_GRACE_SECONDS, fingerprint, freePort, urlOf } from './common';
import { LocalProcess, type Launch } from './local-process';
import { pidsByLocalPort } from './process-sockets';
import { cpuSeconds, groupsByPid, suspendedGroups } from './process-table';
import type { CpuReading, Listing, Provider, ProviderTraits, Version } from './types';

export interface ProcessOptions extends Launch {
  /** The fleet's id, by which a provider finds the processes of the one before it. */
  owner: string;
  /** Gets a free port in `PORT`. */
  http: boolean;
  /** Percent of one core that counts as an instance's 100 %. */
  allowance: number;
  /** Whether the fleet is still deployed and in use, though a mistake in its settings keeps it from running. */
  awaitsCorrection?: () => boolean;
}

type ProcessLaunch = Launch & Pick<ProcessOptions, 'http'>;

interface Child {
  process: LocalProcess;
  url: string | undefined;
  version: Version;
  startedAt: number;
}

/** The processes that a provider hands over to its successor in a redeploy. */
interface ProcessSet {
  children: Map<string, Child>;
  /** Those that have been asked to end, and still run. */
  leaving: Map<string, Child>;
  lastNumber: number;
  listener?: (output: OutputLine) => void;
}

/** Processes that no fleet has taken over this many seconds after a redeploy are ended. */
const UNCLAIMED_SECONDS = 30;
/** A worker has no port to check, so the process table is read this often, in seconds, to see if it is suspended. */
const WORKER_CHECK_SECONDS = 5;

const handover = new Handover<string, { set: ProcessSet; options: ProcessOptions }>((left) => {
  const { owner, awaitsCorrection } = left.options;
  if (awaitsCorrection?.()) handover.leave(owner, left, UNCLAIMED_SECONDS);
  else void endAll(left.set);
});
/** The addresses of every fleet's processes, some of which have yet to listen. */
const reservedUrls = new Set<string>();

/** Runs a command once for each instance, on this machine. */
export class ProcessProvider implements Provider {
  readonly traits: ProviderTraits = { pollSeconds: 0.4, healedBy: 'fleet', keepsCount: false };
  private readonly set: ProcessSet;
  private readonly version: Version;
  private readonly counters = new CpuCounters((ids) => this.readCounters(ids));
  private suspended = new Set<number>();
  private nextWorkerCheck = monotonicSeconds() + WORKER_CHECK_SECONDS;

  constructor(private readonly options: ProcessOptions) {
    if (process.platform === 'win32') {
      throw new Error('Local processes need Linux or macOS. On Windows use WSL or Docker');
    }
    const { owner, command, cwd, env, http, secretNames } = options;
    const launch: ProcessLaunch = { command, cwd, env, http, secretNames };
    this.version = { id: fingerprint({ command, cwd, env, http }), launch };
    this.set = handover.claim(owner)?.set ?? { children: new Map(), leaving: new Map(), lastNumber: 0 };
  }

  async list(): Promise<Listing> {
    const { children } = this.set;
    // After the event loop was blocked, Node needs one turn to notice the processes that have exited meanwhile.
    await nextTurn();
    await Promise.all([...children.values()].flatMap(({ process }) => (process.hasExited ? [process.gone] : [])));
    void this.findSuspendedWorkers();
    const now = monotonicSeconds();
    const instances = [...children].map(([id, { process, url, version, startedAt }]) => {
      const { ended, pid = -1 } = process;
      if (ended) children.delete(id);
      const running = !ended && !this.suspended.has(pid);
      const outdated = version.id !== this.version.id;
      return {
        id,
        url,
        running,
        ended,
        version: version.id,
        launch: version.launch,
        outdated,
        ageSeconds: now - startedAt,
      };
    });
    return { instances, version: this.version.id };
  }

  async create(count: number, wantedVersion: Version | undefined, signal: AbortSignal): Promise<void> {
    const { set } = this;
    const version = wantedVersion ?? this.version;
    const options = version.launch as ProcessLaunch;
    for (let started = 0; started < count; started++) {
      // Starting a process holds the event loop for some milliseconds, so each gets a turn of its own.
      await nextTurn();
      const port = options.http ? await freePort(reservedUrls) : undefined;
      signal.throwIfAborted();
      const id = `process-${++set.lastNumber}`;
      const env = port ? { ...options.env, PORT: String(port) } : options.env;
      const url = port ? urlOf('127.0.0.1', port) : undefined;
      const process = new LocalProcess({ ...options, env }, (line) => set.listener?.({ id, ...line }));
      set.children.set(id, { process, url, version, startedAt: monotonicSeconds() });
      if (!url) continue;
      reservedUrls.add(url);
      void process.gone.then(() => reservedUrls.delete(url));
    }
  }

  remove(id: string, graceSeconds: number): Promise<void> {
    return end(this.set, id, graceSeconds);
  }

  measure(ids: string[]): Promise<CpuReading[]> {
    return this.counters.measure(ids);
  }

  async ownersOfPorts(ports: number[]): Promise<Map<number, string>> {
    const { children, leaving } = this.set;
    const idByGroup = new Map([...children, ...leaving].map(([id, { process }]) => [process.pid ?? -1, id]));
    const groups = await groupsByPid([...idByGroup.keys()]);
    const pids = await pidsByLocalPort(ports, [...groups.keys()]);
    return new Map([...pids].map(([port, pid]) => [port, idByGroup.get(groups.get(pid)!)!]));
  }

  onOutput(listener: (output: OutputLine) => void): void {
    this.set.listener = listener;
  }

  removeAll(): Promise<void> {
    return endAll(this.set);
  }

  close(): Promise<void> {
    const { set, options } = this;
    set.listener = undefined;
    handover.leave(options.owner, { set, options }, UNCLAIMED_SECONDS);
    return Promise.resolve();
  }

  /** A listing does not wait for this. Where the table cannot be read, no worker is taken to be suspended. */
  private async findSuspendedWorkers(): Promise<void> {
    if (monotonicSeconds() < this.nextWorkerCheck) return;
    this.nextWorkerCheck = Infinity;
    const groups = [...this.set.children.values()].flatMap(({ url, process }) => (url ? [] : (process.pid ?? [])));
    this.suspended = new Set(groups.length ? await suspendedGroups(groups).catch(() => []) : []);
    this.nextWorkerCheck = monotonicSeconds() + WORKER_CHECK_SECONDS;
  }

  private async readCounters(ids: string[]): Promise<Map<string, CpuCounter>> {
    const idByPid = new Map(ids.map((id) => [this.set.children.get(id)?.process.pid ?? -1, id]));
    const used = await cpuSeconds([...idByPid.keys()]);
    const allowed = monotonicSeconds() * (this.options.allowance / 100);
    return new Map([...used].map(([pid, seconds]) => [idByPid.get(pid)!, { used: seconds, allowed }]));
  }
}

async function end({ children, leaving }: ProcessSet, id: string, graceSeconds: number): Promise<void> {
  const child = children.get(id) ?? leaving.get(id);
  if (!child) return;
  children.delete(id);
  leaving.set(id, child);
  await child.process.stop(graceSeconds);
  leaving.delete(id);
}

async function endAll(set: ProcessSet): Promise<void> {
  await Promise.all(
    [...set.children.keys(), ...set.leaving.keys()].map((id) => end(set, id, REMOVE_ALL_GRACE_SECONDS)),
  );
}
