/**
 * Demand from a queue, in busy workers:
 *
 *     load = arrivals a second × job time        waiting work = backlog × job time
 *
 * Without rates, arrivals are what the workers did plus what the backlog grew by. Behind an empty queue they cannot be
 * seen at all, and are taken to fade, until a backlog shows them again.
 */
import * as v from 'valibot';
import { amount } from '../forecast/schema';
import type { QueueReadings } from '../../messages';
import { TUNED } from '../constants';
import type { Sample } from '../../scaling/sample';
import { busyWorkers, isJobTimeKnown, jobSecondsOf, jobTimeSchema, learnJobTime, newJobTime } from './job-time';
import type { QueueInterval } from './job-time';
import type { Demand, Timing } from './types';

/** While the job time is a guess, the fleet at most doubles, or grows to this. */
const FIRST_WORKERS = 4;
/** Arrivals that jump by less than this factor are a new rate, never a batch. */
const BATCH_FACTOR = 5;
/** The standing load follows a rise over this many seconds, and a fall at once. */
const STANDING_SECONDS = 300;
/** A job time that has changed by this factor makes earlier loads incomparable. */
const RESCALING_FACTOR = 2;
/** The last jobs of a batch are waited for as long as this many usual ones take. */
const FINISHING_JOBS = 2;

export const queueStateSchema = v.object({
  jobTime: jobTimeSchema,
  standingLoad: amount,
  /** Seconds for which jobs have been in progress with none waiting or arriving. */
  finishingSeconds: amount,
  last: v.nullable(v.object({ backlog: amount, ready: amount, load: amount, jobSeconds: amount, spike: v.boolean() })),
});
export type QueueDemandState = v.InferOutput<typeof queueStateSchema>;

export interface QueueOptions {
  maxWait: number;
  /** A rise of load that is too large to be expected to last, on the word of one reading. */
  spikeSize: number;
}

export function newQueueState(): QueueDemandState {
  return { jobTime: newJobTime(), standingLoad: 0, finishingSeconds: 0, last: null };
}

export function queueDemand(
  state: QueueDemandState,
  sample: Sample,
  queue: QueueReadings,
  timing: Timing,
  { maxWait, spikeSize }: QueueOptions,
): Demand {
  const { ready, draining } = sample;
  const { backlog, inProgress, arrived = 0, finished = 0 } = queue;
  const { last, jobTime } = state;
  const interval: QueueInterval = {
    ...queue,
    backlogBefore: last?.backlog ?? backlog,
    standingLoad: state.standingLoad,
    seconds: timing.elapsed,
    workers: Math.min(ready, (ready + (last?.ready ?? ready)) / 2),
    steady: ready === (last?.ready ?? ready) && !draining,
  };
  const wasKnown = isJobTimeKnown(jobTime);
  learnJobTime(jobTime, interval);
  const jobSeconds = jobSecondsOf(jobTime);
  const change = last ? Math.abs(Math.log(jobSeconds / last.jobSeconds)) : 0;
  const rescaled = wasKnown !== isJobTimeKnown(jobTime) || change > Math.log(RESCALING_FACTOR);

  // A batch that arrives at once is in the backlog. It is a rate of arrivals only if the next sample has it too.
  const measured = loadOf(interval, jobSeconds, last?.load ?? ready, sample.bootSeconds + timing.interval);
  const spike =
    last !== null &&
    !last.spike &&
    !rescaled &&
    timing.elapsed >= jobSeconds &&
    measured > Math.max(last.load + spikeSize, BATCH_FACTOR * last.load);
  // A long job keeps its worker for many samples, so the load is that of the arrivals over one job time.
  const gain = last && !rescaled ? Math.min(1, timing.elapsed / jobSeconds) : 1;
  const load = spike ? last.load : gain * measured + (1 - gain) * (last?.load ?? 0);
  const rise = (Math.min(load, ready) - state.standingLoad) * Math.min(1, timing.elapsed / STANDING_SECONDS);
  state.standingLoad = Math.min(load, state.standingLoad + rise);
  state.last = { backlog, ready, load, jobSeconds, spike };

  const busy = Math.min(ready, inProgress === undefined ? (backlog ? ready : 0) : busyWorkers(jobTime, inProgress));
  // Nothing tells which workers are the busy ones, and one that is stopped may drop its job.
  const isFinishing = !backlog && queue.arrived === 0 && Boolean(inProgress);
  state.finishingSeconds = isFinishing ? state.finishingSeconds + timing.elapsed : 0;
  const awaitsLastJobs = isFinishing && state.finishingSeconds <= FINISHING_JOBS * jobSeconds;
  const firstWorkers = Math.max(2 * ready, FIRST_WORKERS, ready + sample.booting);
  return {
    load,
    capacity: 1,
    idle: backlog + (inProgress ?? 0) + arrived + finished === 0,
    rescaled,
    backlog: {
      work: backlog * jobSeconds,
      jobSeconds,
      busy,
      maxWait,
      isInferred: queue.arrived === undefined && queue.finished === undefined,
    },
    atLeast: awaitsLastJobs
      ? { count: ready, reason: 'the last jobs are being finished' }
      : { count: Math.ceil(busy - 1e-9), reason: 'that many have work in progress' },
    atMost: isJobTimeKnown(jobTime) ? undefined : { count: firstWorkers, reason: 'the job time is not yet known' },
  };
}

function loadOf(interval: QueueInterval, jobSeconds: number, loadBefore: number, horizon: number): number {
  const { arrived, finished, backlog, backlogBefore, seconds, workers } = interval;
  const growth = (backlog - backlogBefore) / seconds;
  if (arrived !== undefined) return arrived * jobSeconds;
  if (finished !== undefined) return Math.max(0, finished + growth) * jobSeconds;

  const ifNoneIdled = Math.max(0, workers + growth * jobSeconds);
  if (backlog) return ifNoneIdled;
  return Math.min(ifNoneIdled, loadBefore * Math.exp(-seconds / (TUNED.backlog.fadeHorizons * horizon)));
}
