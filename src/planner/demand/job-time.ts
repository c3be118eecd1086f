/**
 * Learns the worker-seconds in one job of a queue. A worker that does ten jobs at once, of 5 s each, spends 0.5 on each.
 *
 *     with rates             job time = Σ busy workers × seconds / Σ jobs finished
 *     with the backlog alone job time ≤ workers × seconds / the fall of the backlog
 */
import * as v from 'valibot';
import { amount } from '../forecast/schema';
import type { QueueReadings } from '../../messages';

/** The estimate rests on about this many jobs, and on no fewer than this many samples. */
const JOBS_KEPT = 200;
const SAMPLES_KEPT = 8;
/** With a backlog no worker idles, so such a sample is this many times as telling as one without. */
const BACKLOG_WEIGHT = 10;
/** Workers that have never had a backlog may have room for this many times the jobs that they have held at once. */
const UNTRIED_ROOM = 1.5;
/** While a backlog stands without falling, a job time that was read from falls grows by e in this many seconds. */
const DOUBT_SECONDS = 1800;
/** Workers beyond the standing load count as spare when the fleet is this many times that load. */
const SPARE_FACTOR = 1.3;
/** The estimate is replaced when busy workers have, for this many seconds, finished this factor more or fewer jobs. */
const CHANGE = { seconds: 20, factor: 1.3 };
/** A job is taken to last this many seconds until something is known. */
const FIRST_GUESS = 1;

export const jobTimeSchema = v.object({
  workerSeconds: amount,
  jobs: amount,
  /** The latest run of samples under a backlog that disagree with those sums. */
  surprise: v.object({ seconds: amount, workerSeconds: amount, jobs: amount }),
  /** The jobs that one worker holds at once, and whether that was seen under a backlog. */
  slots: amount,
  slotsFilled: v.boolean(),
  /** The present fall of the backlog, and the shortest job time that a fall has shown. */
  fall: v.object({ jobs: amount, workerSeconds: amount }),
  shortest: v.nullable(amount),
  /** The seconds for which a backlog has stood without a telling fall. */
  standingSeconds: amount,
});
export type JobTime = v.InferOutput<typeof jobTimeSchema>;

/** A queue and its workers between two samples. */
export interface QueueInterval extends QueueReadings {
  backlogBefore: number;
  seconds: number;
  /** The mean number of workers, and whether it stayed the same. */
  workers: number;
  steady: boolean;
  /** The workers that arrivals have kept busy for minutes. */
  standingLoad: number;
}

export function newJobTime(): JobTime {
  return {
    workerSeconds: 0,
    jobs: 0,
    surprise: noSurprise(),
    slots: 1,
    slotsFilled: false,
    fall: { jobs: 0, workerSeconds: 0 },
    shortest: null,
    standingSeconds: 0,
  };
}

function noSurprise(): JobTime['surprise'] {
  return { seconds: 0, workerSeconds: 0, jobs: 0 };
}

export function isJobTimeKnown({ jobs, shortest }: JobTime): boolean {
  return jobs >= 1 || shortest !== null;
}

/** Before the first job is done, it has at least taken as long as the workers have been at it. */
export function jobSecondsOf({ workerSeconds, jobs, shortest, standingSeconds }: JobTime): number {
  if (jobs >= 1 && workerSeconds) return workerSeconds / jobs;
  return shortest ?? Math.max(FIRST_GUESS, workerSeconds, standingSeconds / 2);
}

/** The workers that the jobs in progress would fill. */
export function busyWorkers({ slots, slotsFilled }: JobTime, inProgress: number): number {
  return inProgress / (slotsFilled || slots === 1 ? slots : slots * UNTRIED_ROOM);
}

export function learnJobTime(state: JobTime, interval: QueueInterval): void {
  if (!interval.workers) return;
  if (interval.finished === undefined) learnFromFall(state, interval);
  else learnFromRates(state, interval, interval.finished);
}

function learnFromRates(state: JobTime, interval: QueueInterval, finished: number): void {
  const { backlog, backlogBefore, inProgress, seconds, workers, steady } = interval;
  // A few messages may be in the queue for a moment though workers idle, but not a whole sample's worth.
  const standing = Math.min(backlog, backlogBefore);
  const backlogged = standing > 0 && ((inProgress ?? workers) >= 0.9 * workers || standing > 2 * finished * seconds);
  if (inProgress !== undefined && steady) {
    const held = Math.max(1, inProgress / workers);
    state.slots = backlogged ? held : Math.max(state.slots, held);
    state.slotsFilled ||= backlogged;
  }
  if (!backlogged) state.surprise = noSurprise();
  else if (steady && state.jobs >= 1 && followChange(state, interval, finished)) return;

  if (!backlogged && inProgress === undefined) {
    // Nothing tells how long the workers idled, only that a job cannot have taken longer than this.
    const longest = (workers * seconds) / (finished * seconds - workers);
    if (longest > 0 && longest < jobSecondsOf(state)) Object.assign(state, { jobs: 1, workerSeconds: longest });
    return;
  }
  // When new workers became ready is not known, and rates come late.
  if (!steady && state.jobs >= 1) return;

  const busy = backlogged ? workers : Math.min(workers, busyWorkers(state, inProgress ?? 0));
  const weight = backlogged || state.jobs < 1 ? 1 : 1 / BACKLOG_WEIGHT;
  const jobs = finished * seconds;
  const kept = Math.exp(-Math.min(jobs / JOBS_KEPT, 1 / SAMPLES_KEPT) * (state.slotsFilled ? weight : 1));
  state.workerSeconds = kept * state.workerSeconds + weight * busy * seconds;
  state.jobs = Math.max(Math.min(1, state.jobs), kept * state.jobs + weight * jobs);
}

/** Whether jobs have become so much longer or shorter that the estimate has begun anew. */
function followChange(state: JobTime, { seconds, workers }: QueueInterval, finished: number): boolean {
  const run = {
    seconds: state.surprise.seconds + seconds,
    workerSeconds: state.surprise.workerSeconds + workers * seconds,
    jobs: state.surprise.jobs + finished * seconds,
  };
  const expected = run.workerSeconds / jobSecondsOf(state);
  const isFar = Math.max(expected / run.jobs, run.jobs / expected) > CHANGE.factor;
  // Each worker may have been at any point of a job as the run began.
  const isBeyondChance = Math.abs(run.jobs - expected) > 3 * Math.sqrt(expected) + workers;
  const hasChanged = isFar && isBeyondChance && run.seconds >= CHANGE.seconds && run.jobs >= workers;

  state.surprise = isFar && !hasChanged ? run : noSurprise();
  if (hasChanged) Object.assign(state, { workerSeconds: run.workerSeconds, jobs: run.jobs });
  return hasChanged;
}

function learnFromFall(state: JobTime, interval: QueueInterval): void {
  const { backlog, backlogBefore, seconds, workers, steady, standingLoad } = interval;
  if (backlog && backlogBefore) state.standingSeconds += seconds;
  else if (backlogBefore) state.standingSeconds /= 2;
  if (state.shortest !== null && backlog && backlog >= backlogBefore) {
    state.shortest *= 1 + Math.min(1, seconds / DOUBT_SECONDS);
  }

  // A fall after workers were added is their doing: the others have the arrivals to see to.
  const spare = workers > SPARE_FACTOR * standingLoad ? workers - standingLoad : workers;
  const latest = { jobs: backlogBefore - backlog, workerSeconds: spare * seconds };
  const isFalling = steady && backlogBefore > 0 && state.fall.jobs + latest.jobs >= 0;
  state.fall = isFalling
    ? { jobs: state.fall.jobs + latest.jobs, workerSeconds: state.fall.workerSeconds + latest.workerSeconds }
    : { jobs: 0, workerSeconds: 0 };

  for (const span of [state.fall, latest]) {
    // Each worker may have finished one job that it had all but done before.
    if (span.jobs < 2 * spare) continue;
    const longest = span.workerSeconds / (span.jobs - spare);
    // A new worker may take many jobs at once, which says little of how long they last.
    const believed = steady ? longest : Math.max(longest, jobSecondsOf(state) / 2);
    if (steady || state.shortest !== null) state.shortest = Math.min(state.shortest ?? Infinity, believed);
  }
}
