import { execFile } from 'node:child_process';
import { readdir, readFile } from 'node:fs/promises';
import { promisify } from 'node:util';

interface Usage {
  pid: number;
  parent: number;
  group: number;
  seconds: number;
}

/** Linux reports CPU time to programs in hundredths of a second, whatever its own tick. */
const TICKS = 100;
const FILES_AT_ONCE = 16;

/** The CPU seconds used so far by each of these group leaders with all that it has started. */
export async function cpuSeconds(leaders: number[]): Promise<Map<number, number>> {
  const all = await (process.platform === 'linux' ? fromProc() : fromPs());
  const byPid = new Map(all.map((usage) => [usage.pid, usage]));
  const totals = new Map(leaders.filter((pid) => byPid.has(pid)).map((pid) => [pid, 0]));
  for (const usage of all) {
    let ancestor: Usage | undefined = usage;
    while (ancestor && !totals.has(ancestor.group))
      ancestor = ancestor.pid > 1 ? byPid.get(ancestor.parent) : undefined;
    if (ancestor) totals.set(ancestor.group, totals.get(ancestor.group)! + usage.seconds);
  }
  return totals;
}

/** A process's time includes that of the children it has waited for, so short-lived ones count too. */
async function fromProc(): Promise<Usage[]> {
  const pids = (await readdir('/proc')).filter((name) => /^\d+$/.test(name));
  const all: Usage[] = [];
  const reader = async (): Promise<void> => {
    for (let pid; (pid = pids.pop());) {
      const stat = await readFile(`/proc/${pid}/stat`, 'latin1').catch(() => '');
      if (!stat) continue;
      const fields = stat
        .slice(stat.lastIndexOf(')') + 2)
        .split(' ', 15)
        .map(Number);
      const ticks = fields.slice(11).reduce((sum, field) => sum + field);
      all.push({ pid: Number(pid), parent: fields[1], group: fields[2], seconds: ticks / TICKS });
    }
  };
  await Promise.all(Array.from({ length: FILES_AT_ONCE }, reader));
  return all;
}

export async function fromPs(): Promise<Usage[]> {
  const { stdout } = await promisify(execFile)('ps', ['-A', '-o', 'pid=', '-o', 'ppid=', '-o', 'pgid=', '-o', 'time=']);
  return stdout
    .trim()
    .split('\n')
    .map((line) => {
      const [pid, parent, group, time] = line.trim().split(/\s+/);
      const seconds = time.split(':').reduce((sum, part) => sum * 60 + Number(part), 0);
      return { pid: Number(pid), parent: Number(parent), group: Number(group), seconds };
    });
}
