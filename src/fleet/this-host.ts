import { readFile } from 'node:fs/promises';
import { cpus, hostname } from 'node:os';
import { join } from 'node:path';
import type { FleetSample } from '../messages';
import { CpuCounters, type CpuCounter } from './cpu-counters';
import { SampleFeed } from './sample-feed';

/** The machine that Node-RED runs on, as a fleet of one. In a container with a CPU limit, it is that container. */
export function thisHost(cgroup = '/sys/fs/cgroup'): SampleFeed {
  const counters = new CpuCounters(
    async ([id]) => new Map([[id, (await containerCounter(cgroup)) ?? machineCounter()]]),
  );
  const measure = async (): Promise<FleetSample | string> => {
    const [reading] = await counters.measure([hostname()]);
    if (!reading) return 'no new reading';
    const { id, cpu, timestamp } = reading;
    const counts = { ready: 1, booting: 0, draining: 0, min: 1, max: 1, bootSeconds: 0 };
    return { payload: cpu, timestamp, fleet: { id: 'host', ...counts, instances: [{ id, state: 'ready', cpu }] } };
  };
  return new SampleFeed(measure);
}

function machineCounter(): CpuCounter {
  const counter = { used: 0, allowed: 0 };
  for (const { times } of cpus()) {
    const used = times.user + times.nice + times.sys + times.irq;
    counter.used += used;
    counter.allowed += used + times.idle;
  }
  return counter;
}

/** From control groups of version 2 or 1, in microseconds. There is none without a quota. */
async function containerCounter(root: string): Promise<CpuCounter | undefined> {
  const read = (file: string): Promise<string> => readFile(join(root, file), 'utf8').catch(() => '');
  const [limit, stat, quota, period, nanoseconds] = await Promise.all(
    ['cpu.max', 'cpu.stat', 'cpu/cpu.cfs_quota_us', 'cpu/cpu.cfs_period_us', 'cpuacct/cpuacct.usage'].map(read),
  );
  const [share, of] = (limit ? limit.split(' ') : [quota, period]).map(parseFloat);
  const used = limit ? Number(/usage_usec (\d+)/.exec(stat)?.[1]) : parseFloat(nanoseconds) / 1000;
  return share > 0 && used >= 0 ? { used, allowed: (performance.now() * 1000 * share) / of } : undefined;
}
