/** Keeps a scale-in from ending a queue worker's job. It knows of jobs only through a queue monitor. */
import { setTimeout as sleep } from 'node:timers/promises';
import { sum } from '../forecast/statistics';
import { monotonicSeconds } from './clock';
import type { Member } from './core/member';
import type { Provider } from './providers/types';
import type { JobReader, Jobs } from './types';

/** RabbitMQ's default consumer timeout. The broker takes back a job that lasts longer, so the fleet never waits longer. */
export const MAX_JOB_SECONDS = 1800;
/** RabbitMQ's management API learns of a job up to 5 s late, so a scale-in waits this long before it believes the API. */
const STATISTICS_DELAY_SECONDS = 6;
/**
 * A busy broker's figures are even later. Killing a worker late costs little, so the fleet waits for three of the
 * broker's intervals.
 */
const IDLE_BEFORE_FORCE_SECONDS = 15;
/** The broker is asked at most once in this many seconds. */
const READ_EVERY_SECONDS = 1;

export class WorkerJobs {
  private scaleInSince: number | undefined;
  private readAt = -Infinity;
  private reading: Promise<void> | undefined;

  constructor(
    private readonly readers: ReadonlySet<JobReader>,
    private readonly provider: Provider,
    private readonly members: () => Member[],
  ) {}

  /** The provider lets the fleet decide when a worker is ended by force, and a monitor can say when that is safe. */
  get canDelayForce(): boolean {
    return this.readers.size > 0 && this.provider.traits.healedBy === 'fleet';
  }

  /** While the fleet has a surplus of workers, marks those that hold a job. */
  async review(hasSurplus: boolean): Promise<void> {
    this.scaleInSince = hasSurplus ? (this.scaleInSince ?? monotonicSeconds()) : undefined;
    if (hasSurplus) await this.refresh();
  }

  /** If the provider decides when to kill a worker, the fleet can protect a job only by not removing the worker yet. */
  defersRemoval({ job, state }: Member): boolean {
    if (!job || state !== 'ready' || this.scaleInSince === undefined) return false;
    const waited = monotonicSeconds() - this.scaleInSince;
    return waited < (job === 'none' || this.canDelayForce ? STATISTICS_DELAY_SECONDS : MAX_JOB_SECONDS);
  }

  /** Resolves when this worker has been seen with no job for long enough, after `seconds` at the earliest. It rejects at the signal. */
  async untilIdle(member: Member, seconds: number, signal: AbortSignal): Promise<void> {
    let earliest = monotonicSeconds() + Math.max(seconds, IDLE_BEFORE_FORCE_SECONDS);
    while (monotonicSeconds() < earliest) {
      await sleep(READ_EVERY_SECONDS * 1000, undefined, { signal });
      await this.refresh();
      if (member.job !== 'none') earliest = Math.max(earliest, monotonicSeconds() + IDLE_BEFORE_FORCE_SECONDS);
    }
  }

  private async refresh(): Promise<void> {
    if (monotonicSeconds() - this.readAt < READ_EVERY_SECONDS) return;
    await (this.reading ??= this.mark().finally(() => {
      this.readAt = monotonicSeconds();
      this.reading = undefined;
    }));
  }

  private async mark(): Promise<void> {
    const queues = await Promise.all([...this.readers].map((read) => read()));
    const known = queues.filter((jobs) => jobs !== undefined);
    const holders = known.flatMap((jobs) => jobs.holders);
    const idByPort = await this.provider.ownersOfPorts?.(holders.map(({ port }) => port));
    const isHolder = (member: Member, { host, port }: Jobs['holders'][number]): boolean =>
      member.host === host || idByPort?.get(port) === member.id;

    const members = this.members();
    const traced = holders.filter((holder) => members.some((member) => isHolder(member, holder)));
    const untraced = sum(known.map(({ inProgress }) => inProgress)) - sum(traced.map(({ jobs }) => jobs));
    for (const member of members) {
      if (!queues.length || known.length < queues.length) member.job = undefined;
      else if (member.busy || traced.some((holder) => isHolder(member, holder))) member.job = 'held';
      else member.job = untraced > 0 && member.busy === undefined ? 'possible' : 'none';
    }
  }
}
