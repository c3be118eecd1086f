/** What the system's table of processes says of process groups. */
import { execFile } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { readdir } from 'node:fs/promises';
import { promisify } from 'node:util';
import { inSlices } from '../../runtime/slices';

interface ProcessEntry {
  pid: number;
  parent: number;
  group: number;
  seconds: number;
  /** By SIGSTOP or its like. */
  suspended: boolean;
}

/** Linux reports CPU time to programs in hundredths of a second, whatever its own tick. */
const TICKS = 100;

/** The CPU seconds used so far by each of these group leaders with all that it has started. */
export async function cpuSeconds(leaders: number[]): Promise<Map<number, number>> {
  const all = await readTable();
  const byPid = new Map(all.map((entry) => [entry.pid, entry]));
  const totals = new Map(leaders.filter((pid) => byPid.has(pid)).map((pid) => [pid, 0]));
  for (const entry of all) {
    let ancestor: ProcessEntry | undefined = entry;
    while (ancestor && !totals.has(ancestor.group))
      ancestor = ancestor.pid > 1 ? byPid.get(ancestor.parent) : undefined;
    if (ancestor) totals.set(ancestor.group, totals.get(ancestor.group)! + entry.seconds);
  }
  return totals;
}

/** Those of these groups in which a process is suspended. */
export async function suspendedGroups(groups: number[]): Promise<Set<number>> {
  const suspended = (await readTable()).filter((entry) => entry.suspended && groups.includes(entry.group));
  return new Set(suspended.map(({ group }) => group));
}

/** By process id, the group of each process that is in one of these groups. */
export async function groupsByPid(groups: number[]): Promise<Map<number, number>> {
  const wanted = new Set(groups);
  return new Map((await readTable()).filter(({ group }) => wanted.has(group)).map(({ pid, group }) => [pid, group]));
}

function readTable(): Promise<ProcessEntry[]> {
  return process.platform === 'linux' ? fromProc() : fromPs();
}

/** A process's time includes that of the children it has waited for, so short-lived ones count too. */
async function fromProc(): Promise<ProcessEntry[]> {
  const pids = (await readdir('/proc')).filter((name) => /^\d+$/.test(name));
  const all: ProcessEntry[] = [];
  for await (const pid of inSlices(pids)) {
    const stat = readStat(pid);
    if (!stat) continue;
    const [state, parent, group, ...rest] = stat.slice(stat.lastIndexOf(')') + 2).split(' ', 15);
    const seconds = rest.slice(-4).reduce((sum, ticks) => sum + Number(ticks), 0) / TICKS;
    all.push({ pid: Number(pid), parent: Number(parent), group: Number(group), seconds, suspended: state === 'T' });
  }
  return all;
}

/** These files come from memory, and reading them through the thread pool costs several times as much. */
function readStat(pid: string): string | undefined {
  try {
    return readFileSync(`/proc/${pid}/stat`, 'latin1');
  } catch {
    // The process has ended since it was listed.
    return undefined;
  }
}

export async function fromPs(): Promise<ProcessEntry[]> {
  const columns = ['pid=', 'ppid=', 'pgid=', 'time=', 'state='].flatMap((column) => ['-o', column]);
  const { stdout } = await promisify(execFile)('ps', ['-A', ...columns]);
  return stdout
    .trim()
    .split('\n')
    .map((line) => {
      const [pid, parent, group, time, state] = line.trim().split(/\s+/);
      const seconds = time.split(':').reduce((sum, part) => sum * 60 + Number(part), 0);
      return {
        pid: Number(pid),
        parent: Number(parent),
        group: Number(group),
        seconds,
        suspended: state.startsWith('T'),
      };
    });
}
