/**
 * Learns the worker-seconds in one job of a queue, by Little's law. A worker that does ten jobs at once, of 5 s each,
 * spends 0.5 s on each.
 *
 *     job time = busy workers × seconds / jobs finished
 *
 * While jobs wait, all workers are busy, and this is a measurement. At other times it is an upper bound, because a worker
 * that has a job may have room for more.
 */
import * as v from 'valibot';
import type { QueueReadings } from '../../messages';
import { amount } from '../../schemas';
import { deviationOf } from './traffic';

/** An estimate rests on about this many jobs, and on no less than this many seconds. The jobs in progress are
 * counted only at the moment of a sample, so an estimate from them needs longer. */
const MEMORY = { jobs: 60, seconds: 10, secondsWithoutBacklog: 120 };
/** Workers that all have jobs, but have never had a backlog, are taken to be this full. */
const UNTRIED_UTILISATION = 0.7;
/** While nothing shows how full the workers are, the measured job time falls by e in this many seconds. */
const DRIFT_SECONDS = 1800;
/** The jobs that left the backlog may be this many times those that the rates account for, because of timing alone. */
const LATE_RATES_FACTOR = 2;
/** A job is taken to last this many seconds until something is known. */
export const FIRST_GUESS_SECONDS = 1;

/** A queue and its workers between two samples. */
export interface QueueInterval extends QueueReadings {
  backlogBefore: number;
  seconds: number;
  /** The mean number of workers, and whether it stayed the same. */
  workers: number;
  isSteady: boolean;
}

const sumsSchema = v.object({ workerSeconds: amount, jobs: amount });
type Sums = v.InferOutput<typeof sumsSchema>;

export const jobTimeSchema = v.object({ measured: sumsSchema, bound: sumsSchema, slots: amount });
type Learned = v.InferOutput<typeof jobTimeSchema>;

const noSums = (): Sums => ({ workerSeconds: 0, jobs: 0 });

export class JobTime {
  constructor(private readonly learned: Learned = { measured: noSums(), bound: noSums(), slots: 1 }) {}

  /** `null` until a job has been finished. */
  get known(): number | null {
    const seconds = Math.min(meanOf(this.learned.measured), meanOf(this.learned.bound));
    return seconds === Infinity ? null : seconds;
  }

  /** Before the first job is done, it has at least taken as long as the workers have been at it. */
  get seconds(): number {
    const { bound } = this.learned;
    return this.known ?? Math.max(FIRST_GUESS_SECONDS, bound.workerSeconds);
  }

  /** The workers that this many jobs in progress fill. */
  workersFor(inProgress: number): number {
    return inProgress / this.learned.slots;
  }

  learn(interval: QueueInterval, finished: number): void {
    const { learned } = this;
    const { backlog, backlogBefore, inProgress, seconds, workers, isSteady } = interval;
    // When new workers became ready is not known, and rates come late.
    if (!workers || (!isSteady && this.known)) return;
    const jobs = finished * seconds;
    // A job leaves the backlog only to be finished or in progress. If far more have left, the rates are late.
    if (backlogBefore - backlog > LATE_RATES_FACTOR * (jobs + Math.max(inProgress ?? Infinity, workers))) return;
    const allHaveJobs = (inProgress ?? workers) >= 0.9 * workers;
    const standing = Math.min(backlog, backlogBefore);
    const held = Math.max(1, (inProgress ?? 0) / workers);

    // A few messages may be in the queue for a moment though workers idle, but not a whole sample's worth.
    if (standing > 0 && (allHaveJobs || standing > 2 * jobs)) {
      learned.slots = held;
      // Each worker may have been at any point of a job as the interval began.
      const expected = (workers * seconds) / this.seconds;
      const hasChanged = this.known && Math.abs(jobs - expected) > 4 * deviationOf(expected) + workers;
      if (hasChanged && jobs >= workers) learned.measured = noSums();
      add(learned.measured, workers * seconds, jobs, seconds / MEMORY.seconds);
      learned.bound = { ...learned.measured };
      return;
    }
    if (backlogBefore > jobs / 10 && this.known) return;
    const isMeasured = learned.measured.jobs >= 1;
    const utilisation = allHaveJobs && !isMeasured ? UNTRIED_UTILISATION : 1;
    if (!isMeasured) learned.slots = Math.max(learned.slots, held > 1 ? held / utilisation : 1);
    if (allHaveJobs) learned.measured.workerSeconds *= Math.exp(-seconds / DRIFT_SECONDS);
    add(
      learned.bound,
      Math.min(inProgress ?? workers, utilisation * workers) * seconds,
      jobs,
      seconds / MEMORY.secondsWithoutBacklog,
    );
  }

  save(): Learned {
    return structuredClone(this.learned);
  }
}

function meanOf({ workerSeconds, jobs }: Sums): number {
  return jobs >= 1 && workerSeconds ? workerSeconds / jobs : Infinity;
}

/** Old sums fade with the jobs that were finished, or that should have been. */
function add(sums: Sums, workerSeconds: number, jobs: number, maxFading: number): void {
  const evidence = Math.max(jobs, workerSeconds / meanOf(sums));
  const kept = Math.exp(-Math.min(evidence / MEMORY.jobs, maxFading));
  sums.workerSeconds = kept * sums.workerSeconds + workerSeconds;
  sums.jobs = Math.max(Math.min(1, sums.jobs), kept * sums.jobs + jobs);
}
