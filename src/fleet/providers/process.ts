import { setImmediate as nextTurn } from 'node:timers/promises';
import { CpuMeter, type Counter } from '../cpu-meter';
import type { Instance, Provider, Reading } from '../types';
import { fingerprint, freePort, urlOf } from './common';
import { LocalProcess, type Launch } from './local-process';
import { cpuSeconds } from './process-cpu';

export interface ProcessOptions extends Launch {
  /** The fleet's id, by which a provider finds the processes of the one before it. */
  owner: string;
  /** Gets a free port in `PORT`. */
  http: boolean;
  /** Percent of one core that counts as an instance's 100 %. */
  allowance: number;
}

interface Child {
  process: LocalProcess;
  url: string | undefined;
  made: string;
}

interface Brood {
  children: Map<string, Child>;
  born: number;
  expiry?: NodeJS.Timeout;
}

/** Processes that no fleet has taken over this long after a redeploy are ended. */
const UNCLAIMED_MS = 30_000;
const PARTING_SECONDS = 10;

const broods = new Map<string, Brood>();

/** Runs a command once for each instance, on this machine. */
export class ProcessProvider implements Provider {
  readonly pollSeconds = 0.4;
  private readonly brood: Brood;
  private readonly made: string;
  private readonly meter = new CpuMeter((ids) => this.counters(ids));

  constructor(private readonly options: ProcessOptions) {
    if (process.platform === 'win32')
      throw new Error('Local processes need Linux or macOS. On Windows use WSL or Docker');
    const { owner, command, cwd, env, http } = options;
    this.made = fingerprint({ command, cwd, env, http });
    this.brood = broods.get(owner) ?? { children: new Map(), born: 0 };
    broods.set(owner, this.brood);
    clearTimeout(this.brood.expiry);
  }

  list(): Promise<Instance[]> {
    const { children } = this.brood;
    const instances = [...children].map(([id, { process, url, made }]) => {
      if (process.ended) children.delete(id);
      return { id, url, running: !process.ended, ended: process.ended, outdated: made !== this.made };
    });
    return Promise.resolve(instances);
  }

  async create(count: number, signal: AbortSignal): Promise<void> {
    const { brood, options, made } = this;
    for (let started = 0; started < count; started++) {
      const promised = [...broods.values()].flatMap(({ children }) => [...children.values()].map(({ url }) => url));
      // Starting a process holds the event loop for some milliseconds, so each gets a turn of its own.
      const port = await (options.http ? freePort(promised) : nextTurn(undefined));
      signal.throwIfAborted();
      const env = port ? { ...options.env, PORT: String(port) } : options.env;
      const url = port ? urlOf('127.0.0.1', port) : undefined;
      brood.children.set(`process-${++brood.born}`, { process: new LocalProcess({ ...options, env }), url, made });
    }
  }

  async remove(id: string, graceSeconds: number): Promise<void> {
    const child = this.brood.children.get(id);
    this.brood.children.delete(id);
    await child?.process.stop(graceSeconds);
  }

  measure(ids: string[]): Promise<Reading[]> {
    return this.meter.measure(ids);
  }

  async close(removed: boolean): Promise<void> {
    const end = async (): Promise<void> => {
      broods.delete(this.options.owner);
      await Promise.all([...this.brood.children.keys()].map((id) => this.remove(id, PARTING_SECONDS)));
    };
    if (removed) await end();
    else this.brood.expiry = setTimeout(() => void end(), UNCLAIMED_MS).unref();
  }

  private async counters(ids: string[]): Promise<Map<string, Counter>> {
    const pids = new Map(ids.map((id) => [this.brood.children.get(id)?.process.pid ?? -1, id]));
    const used = await cpuSeconds([...pids.keys()]);
    const allowed = (performance.now() / 1000) * (this.options.allowance / 100);
    return new Map([...used].map(([pid, seconds]) => [pids.get(pid)!, { used: seconds, allowed }]));
  }
}
