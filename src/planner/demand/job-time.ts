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
import { clamp } from '../../values';

/** An estimate rests on about this many jobs, and on no less than this many seconds. The jobs in progress are
 * counted only at the moment of a sample, so an estimate from them needs longer. */
const MEMORY = { jobs: 60, seconds: 10, secondsWithoutBacklog: 120 };
/** A backlog of less than this share of an interval's jobs can be there for a moment although workers are idle. */
export const MOMENTARY_SHARE = 0.1;
/** Chance almost never moves a count of jobs by this many standard deviations. */
const CHANGE_DEVIATIONS = 4;
/** While the workers may have room for more jobs, the job time falls with this time constant, in seconds. */
const DRIFT_SECONDS = 300;
/** The jobs that left the backlog may be this many times those that the rates account for, because of timing alone. */
const LATE_RATES_FACTOR = 2;
/** A job is taken to last this many seconds until something is known. */
export const FIRST_GUESS_SECONDS = 1;

/** A queue and its workers between two samples. */
export interface QueueInterval extends QueueReadings {
  backlogBefore: number;
  seconds: number;
  /** By how many a second the jobs that wait or are in progress have grown. */
  growth: number;
  /** The mean number of ready workers. */
  workers: number;
  /** The workers at the end, and whether some of them became ready in this interval. */
  ready: number;
  draining: number;
  hasGrown: boolean;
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

  /** Before the first job is done, the jobs in progress are taken to be half done. */
  get seconds(): number {
    const { bound } = this.learned;
    return this.known ?? Math.max(FIRST_GUESS_SECONDS, 2 * bound.workerSeconds);
  }

  /** The workers that this many jobs in progress fill. */
  workersFor(inProgress: number): number {
    return inProgress / this.learned.slots;
  }

  learn(interval: QueueInterval, finished: number): void {
    const { backlog, backlogBefore, inProgress, seconds, workers, hasGrown } = interval;
    // It is not known when the new workers became ready.
    if (!workers || (hasGrown && this.known)) return;
    const jobs = finished * seconds;
    // A job leaves the backlog only to be finished or in progress. If far more have left, the rates are late.
    if (backlogBefore - backlog > LATE_RATES_FACTOR * (jobs + Math.max(inProgress ?? Infinity, workers))) return;

    if (Math.min(backlog, backlogBefore) > MOMENTARY_SHARE * jobs) this.measure(interval, jobs);
    else this.learnBound(interval, jobs);
  }

  save(): Learned {
    return structuredClone(this.learned);
  }

  private measure({ inProgress = 0, seconds, workers: ready, draining }: QueueInterval, jobs: number): void {
    const { learned } = this;
    if (!draining) learned.slots = Math.max(1, inProgress / ready);
    // Draining workers count as far as they still have jobs.
    const workers = clamp(this.workersFor(inProgress), ready, ready + draining);
    // Jobs have changed if chance cannot explain their count. Each worker may have been at any point of a job.
    const expected = (workers * seconds) / this.seconds;
    const byChance = CHANGE_DEVIATIONS * Math.sqrt(expected + 1) + workers;
    if (jobs >= workers && Math.abs(jobs - expected) > byChance)
      [learned.measured, learned.bound] = [noSums(), noSums()];
    for (const sums of [learned.measured, learned.bound]) add(sums, workers * seconds, jobs, seconds / MEMORY.seconds);
  }

  private learnBound(interval: QueueInterval, jobs: number): void {
    const { learned } = this;
    const { backlog, backlogBefore, seconds, inProgress } = interval;
    const workers = interval.workers + interval.draining;
    const busy = backlogBefore ? workers : Math.min(inProgress ?? workers, workers);
    add(learned.bound, busy * seconds, jobs, seconds / MEMORY.secondsWithoutBacklog);
    const held = (inProgress ?? 0) / workers;
    if (held <= 1 || backlog) return;

    // The workers hold several jobs each and no job waits, so they may have room. Only a smaller fleet shows how much.
    if (held > learned.slots) learned.slots = 2 * held;
    const bound = meanOf(learned.bound);
    if (bound < meanOf(learned.measured)) learned.measured = { ...learned.bound };
    if (this.seconds > (bound * held) / learned.slots)
      learned.measured.workerSeconds *= Math.exp(-seconds / DRIFT_SECONDS);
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
