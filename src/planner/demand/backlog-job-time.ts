/**
 * Learns the job time where a queue tells its backlog and nothing else. While jobs wait,
 *
 *     growth of the backlog = arrivals − workers / job time
 *
 * So the backlog never falls faster than the workers work, which gives an upper bound. Added workers slow the growth by
 * their number over the job time, which corrects the estimate in both directions.
 */
import { clamp } from '../../values';
import { FIRST_GUESS_SECONDS, type QueueInterval } from './job-time';

/** A bound rests on two jobs for each worker and this many more, so that a few short jobs do not set it. */
const MIN_JOBS = 4;
/** A shorter backlog than this changes mostly by chance. */
const MIN_BACKLOG = 10;
/** The growth of the backlog is measured over at least this many seconds, and two job times. It fits a 10 s interval. */
const MIN_SPAN_SECONDS = 9;
/** Added workers move the estimate halfway if they are this share of the fleet. Chosen by cost. */
const HALFWAY_SHARE = 0.5;
/**
 * The speed that added workers show is limited to these factors on the believed speed, since the arrivals may have changed
 * too. The lower limit is the wider one, because late jobs cost more than idle workers. Chosen by cost.
 */
const SPEED_FACTOR = { min: 1 / 8, max: 2 };
/** Only this share of that speed is relied on. With all of it, workers that hold many long jobs each fell behind. */
const SPEED_SHARE = 0.8;
/** A queue that new workers emptied divides the estimate by at most this factor. */
const MAX_EMPTYING_FACTOR = 3;
/**
 * While a long backlog stands, the estimate rises, so that a bound which was low by chance does not stay. Chance matters less
 * with more jobs, so the time constant is this many seconds for each job in a sample. A faster rise adds needless workers.
 */
const RISE_SECONDS = 400;

export class BacklogJobTime {
  /** Since the last bound: the worker-seconds in which jobs waited, and the sum of the backlog's falls. */
  private falls = { workerSeconds: 0, jobs: 0 };
  private workers = 1;
  /** The span of time in which the growth is being measured, and the result of the span before it. */
  private span: { workers: number; backlog: number; seconds: number } | undefined;
  private lastSpan: { workers: number; growth: number } | undefined;

  constructor(private jobSeconds: number | null = null) {}

  /** `null` until the backlog has shown what the workers do. */
  get known(): number | null {
    return this.jobSeconds;
  }

  /** While no job has been seen to end, the jobs in progress are taken to be half done. */
  get seconds(): number {
    const { workerSeconds, jobs } = this.falls;
    return this.jobSeconds ?? Math.max(FIRST_GUESS_SECONDS, workerSeconds / (jobs + this.workers / 2));
  }

  learn(interval: QueueInterval): void {
    const { backlog, backlogBefore, ready, hasGrown } = interval;
    const isLong = Math.min(backlog, backlogBefore) >= MIN_BACKLOG;
    if (!isLong) this.span = this.lastSpan = undefined;
    if (!ready || !backlogBefore) return;
    this.workers = ready;
    if (hasGrown) return this.learnFromEmptying(interval);
    if (isLong) this.learnFromGrowth(interval);
    this.learnFromFalls(interval);
  }

  /** New workers may have emptied the queue by taking many long jobs each, so this bound is trusted only in part. */
  private learnFromEmptying({ backlog, backlogBefore, seconds, ready }: QueueInterval): void {
    if (backlog || backlogBefore < ready + MIN_BACKLOG) return;
    const bound = (ready * seconds) / (backlogBefore - ready);
    if (bound < this.seconds) this.jobSeconds = Math.max(bound, this.seconds / MAX_EMPTYING_FACTOR);
  }

  private learnFromFalls({ backlog, backlogBefore, seconds, ready }: QueueInterval): void {
    const { falls } = this;
    falls.workerSeconds += ready * seconds;
    falls.jobs += Math.max(0, backlogBefore - backlog);
    if (falls.jobs < 2 * ready + MIN_JOBS) return;
    this.jobSeconds = Math.min(this.jobSeconds ?? Infinity, falls.workerSeconds / falls.jobs);
    this.falls = { workerSeconds: 0, jobs: 0 };
  }

  private learnFromGrowth({ backlog, backlogBefore, seconds, ready }: QueueInterval): void {
    const jobs = (ready * seconds) / this.seconds;
    if (this.jobSeconds) this.jobSeconds *= 1 + Math.min(1, seconds / (RISE_SECONDS * (1 + jobs)));

    if (this.span?.workers !== ready) this.span = { workers: ready, backlog: backlogBefore, seconds: 0 };
    const { span, lastSpan } = this;
    span.seconds += seconds;
    if (span.seconds < Math.max(MIN_SPAN_SECONDS, 2 * this.seconds)) return;
    const growth = (backlog - span.backlog) / span.seconds;
    this.span = undefined;
    this.lastSpan = { workers: ready, growth };
    if (!lastSpan || lastSpan.workers >= ready) return;

    const added = ready - lastSpan.workers;
    const factor = SPEED_SHARE * ((lastSpan.growth - growth) / added) * this.seconds;
    const gain = added / (added + HALFWAY_SHARE * ready);
    if (this.jobSeconds !== null || factor > 0)
      this.jobSeconds = this.seconds / clamp(factor, SPEED_FACTOR.min, SPEED_FACTOR.max) ** gain;
  }
}
