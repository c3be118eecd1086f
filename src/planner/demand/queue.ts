/**
 * Demand from a queue, in busy workers:
 *
 *     arrivals = jobs finished + the growth of the jobs that wait or are in progress
 *     load = arrivals a second × job time        waiting work = backlog × job time
 *
 * A broker's own count of arrivals is not used, because it can miss some. With the backlog alone, the workers are taken to
 * be busy while jobs wait. The load cannot be seen while that queue is empty, so it is taken to fade.
 */
import * as v from 'valibot';
import { hasWork, type Sample } from '../../scaling/sample';
import { counted } from '../../scaling/words';
import { amount } from '../../schemas';
import { BacklogJobTime } from './backlog-job-time';
import { JobTime, jobTimeSchema, MOMENTARY_SHARE, type QueueInterval } from './job-time';
import { hasJumped, type Demand, type DemandEstimator, type Timing } from './types';

/** The fleet grows by at most this factor in one boot, while the job time is a guess or only an upper bound. */
const MAX_GROWTH = { guessed: 2, bounded: 4 };
/** The fleet may always grow to this many workers. */
const FIRST_WORKERS = 4;
/** Arrivals that jump by less than this factor are a new rate, and never a batch. */
const BATCH_FACTOR = 5;
/** The time constant of a fading load, in horizons. A horizon is a boot, an interval and a job. Chosen by cost. */
const FADE_HORIZONS = 2;

export const queueSchema = v.object({ fromRates: jobTimeSchema, fromBacklog: v.nullable(amount) });
export type LearnedQueue = v.InferOutput<typeof queueSchema>;

export class QueueDemand implements DemandEstimator {
  private readonly fromRates: JobTime;
  private readonly fromBacklog: BacklogJobTime;
  /** The job time with which the forecast began to learn the load. */
  private unit: number | null;
  private last: { sample: Sample; load: number; isBatch: boolean } | undefined;

  /** `maxWait` is the seconds that a job may wait. */
  constructor(
    private readonly maxWait: number,
    learned?: LearnedQueue,
  ) {
    this.fromRates = new JobTime(learned?.fromRates);
    this.fromBacklog = new BacklogJobTime(learned?.fromBacklog);
    this.unit = this.jobTime().known;
  }

  estimate(sample: Sample, timing: Timing, spikeSize: number): Demand {
    const { last, fromRates } = this;
    const { ready, booting, bootSeconds } = sample;
    const interval = intervalBetween(last?.sample ?? sample, sample, timing.elapsed);
    const { backlog, inProgress, finished, seconds } = interval;

    if (finished === undefined) this.fromBacklog.learn(interval);
    else fromRates.learn(interval, finished);
    const { known, seconds: jobSeconds } = this.jobTime();
    const rescaled = hasJumped(this.unit, known);
    if (rescaled) this.unit = known;

    const measured = loadOf(interval, jobSeconds);
    const before = last?.load ?? measured;
    // A long job keeps its worker for many samples, so the load is that of the arrivals over one job time.
    const gain = Math.min(1, seconds / jobSeconds);
    const smoothed = before + gain * (measured - before);
    // A batch that arrives at once is in the backlog. It is a rate of arrivals only if the next sample has it too.
    const hasLeapt = smoothed > Math.max(before + spikeSize, BATCH_FACTOR * before);
    const isBatch = hasLeapt && !last?.isBatch && !rescaled;
    let load = isBatch ? before : smoothed;
    const momentaryJobs = (MOMENTARY_SHARE * ready * seconds) / jobSeconds;
    if (finished === undefined && backlog <= momentaryJobs) {
      const horizon = bootSeconds + timing.interval + jobSeconds;
      load = Math.min(load, before * Math.exp(-seconds / (FADE_HORIZONS * horizon)));
      // A job time that is too long would make the end of a backlog look like the end of the load.
      if (interval.backlogBefore > momentaryJobs) load = Math.max(load, ready / MAX_GROWTH.bounded);
    }
    this.last = { sample, load, isBatch };

    const busy = Math.min(ready, backlog ? ready : fromRates.workersFor(inProgress ?? 0));
    const idle = !hasWork(sample) && !finished;
    const maxCount = Math.max(MAX_GROWTH[known ? 'bounded' : 'guessed'] * ready, FIRST_WORKERS, ready + booting);
    return {
      load: idle && finished !== undefined ? 0 : load,
      capacity: 1,
      idle,
      rescaled,
      backlog: { work: backlog * jobSeconds, jobSeconds, busy, maxWait: this.maxWait },
      atLeast: backlog
        ? undefined
        : { count: Math.floor(busy + 1e-9), cause: `The workers have ${counted(inProgress ?? 0, 'job')} in progress` },
      atMost: fromRates.known
        ? undefined
        : { count: maxCount, cause: 'Jobs wait, and it is not yet known how long one takes' },
    };
  }

  save(): LearnedQueue {
    return { fromRates: this.fromRates.save(), fromBacklog: this.fromBacklog.known };
  }

  private jobTime(): JobTime | BacklogJobTime {
    const { fromRates, fromBacklog } = this;
    if (fromRates.known) return fromRates;
    return fromBacklog.known || fromBacklog.seconds > fromRates.seconds ? fromBacklog : fromRates;
  }
}

function intervalBetween(before: Sample, now: Sample, seconds: number): QueueInterval {
  const { queue = { backlog: 0 }, ready, draining } = now;
  const { backlog: backlogBefore = 0, inProgress } = before.queue ?? {};
  const taken = inProgress === undefined ? 0 : (queue.inProgress ?? inProgress) - inProgress;
  return {
    ...queue,
    backlogBefore,
    growth: (queue.backlog - backlogBefore + taken) / seconds,
    seconds,
    ready,
    hasGrown: ready > before.ready,
    draining,
    workers: Math.min(ready, (ready + before.ready) / 2),
  };
}

/** Without a count of finished jobs, this is the load if no worker was idle. */
function loadOf({ finished, growth, workers }: QueueInterval, jobSeconds: number): number {
  return Math.max(0, (finished === undefined ? workers : finished * jobSeconds) + growth * jobSeconds);
}
