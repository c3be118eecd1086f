/**
 * Demand from a queue, in busy workers:
 *
 *     arrivals = jobs finished + the growth of the jobs that wait or are in progress
 *     load = arrivals a second × job time        waiting work = backlog × job time
 *
 * A broker's own count of arrivals is not used, because it can miss some. With the backlog alone, the workers are taken to
 * be busy while jobs wait. Behind an empty queue the load cannot be seen then, and is taken to fade.
 */
import * as v from 'valibot';
import { hasWork, type Sample } from '../../scaling/sample';
import { counted } from '../../scaling/words';
import { amount } from '../../schemas';
import { BacklogJobTime } from './backlog-job-time';
import { JobTime, jobTimeSchema, type QueueInterval } from './job-time';
import { hasJumped, type Demand, type DemandEstimator, type Timing } from './types';

/** While the job time is a guess, the fleet at most doubles, or grows to this many workers. */
const FIRST_WORKERS = 4;
/** Arrivals that jump by less than this factor are a new rate, never a batch. */
const BATCH_FACTOR = 5;
/** An unseen load fades by e in this many times a boot plus an interval. Chosen by its effect on cost. */
const FADE_HORIZONS = 3;

export const queueSchema = v.object({ fromRates: jobTimeSchema, fromBacklog: v.nullable(amount) });
export type LearnedQueue = v.InferOutput<typeof queueSchema>;

interface Reading {
  backlog: number;
  inProgress: number | undefined;
  ready: number;
  load: number;
  isBatch: boolean;
}

export class QueueDemand implements DemandEstimator {
  private readonly fromRates: JobTime;
  private readonly fromBacklog: BacklogJobTime;
  private last: Reading | undefined;

  /** `maxWait` is the seconds that a job may wait. */
  constructor(
    private readonly maxWait: number,
    learned?: LearnedQueue,
  ) {
    this.fromRates = new JobTime(learned?.fromRates);
    this.fromBacklog = new BacklogJobTime(learned?.fromBacklog);
  }

  estimate(sample: Sample, timing: Timing, spikeSize: number): Demand {
    const { last } = this;
    const { ready, booting, draining, queue = { backlog: 0 } } = sample;
    const { backlog, inProgress, finished } = queue;
    const readyBefore = last?.ready ?? ready;
    const interval: QueueInterval = {
      ...queue,
      backlogBefore: last?.backlog ?? backlog,
      seconds: timing.elapsed,
      workers: Math.min(ready, (ready + readyBefore) / 2),
      isSteady: ready <= readyBefore && !draining,
    };
    const knownBefore = this.jobTime().known;
    if (finished === undefined)
      this.fromBacklog.learn({ ...interval, isSteady: interval.isSteady && ready === readyBefore });
    else this.fromRates.learn(interval, finished);
    const { known, seconds: jobSeconds } = this.jobTime();
    const rescaled = hasJumped(knownBefore, known);

    const measured = this.loadOf(interval, jobSeconds, sample.bootSeconds + timing.interval);
    // A long job keeps its worker for many samples, so the load is that of the arrivals over one job time.
    const gain = last && !rescaled ? Math.min(1, timing.elapsed / jobSeconds) : 1;
    const before = last?.load ?? 0;
    // A batch that arrives at once is in the backlog. It is a rate of arrivals only if the next sample has it too.
    const isBatch =
      last?.isBatch === false &&
      !rescaled &&
      gain === 1 &&
      measured > Math.max(before + spikeSize, BATCH_FACTOR * before);
    const load = isBatch ? before : before + gain * (measured - before);
    this.last = { backlog, inProgress, ready, load, isBatch };

    const busy = Math.min(
      ready,
      inProgress === undefined ? (backlog ? ready : 0) : this.fromRates.workersFor(inProgress),
    );
    const idle = !hasWork(sample) && !finished;
    const firstWorkers = Math.max(2 * ready, FIRST_WORKERS, ready + booting);
    return {
      load: idle && finished !== undefined ? 0 : load,
      capacity: 1,
      idle,
      rescaled,
      backlog: { work: backlog * jobSeconds, jobSeconds, busy, maxWait: this.maxWait },
      atLeast: backlog
        ? undefined
        : { count: Math.floor(busy + 1e-9), cause: `The workers have ${counted(inProgress ?? 0, 'job')} in progress` },
      atMost: known
        ? undefined
        : { count: firstWorkers, cause: 'Jobs wait, and it is not yet known how long one takes' },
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

  private loadOf(interval: QueueInterval, jobSeconds: number, horizon: number): number {
    const { last } = this;
    const { arrived, finished, backlog, backlogBefore, inProgress, seconds, workers } = interval;
    const taken = inProgress === undefined ? 0 : inProgress - (last?.inProgress ?? inProgress);
    const growth = (backlog - backlogBefore + taken) / seconds;
    if (finished !== undefined && last) return Math.max(0, finished + growth) * jobSeconds;
    if (finished !== undefined || arrived) return Math.max(finished ?? 0, arrived ?? 0) * jobSeconds;

    const ifNoneIdled = Math.max(0, workers + growth * jobSeconds);
    if (backlog) return ifNoneIdled;
    return Math.min(ifNoneIdled, (last?.load ?? workers) * Math.exp(-seconds / (FADE_HORIZONS * horizon)));
  }
}
