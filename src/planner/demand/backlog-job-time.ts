/**
 * Learns the job time where a queue tells its backlog and nothing else. While jobs wait,
 *
 *     growth of the backlog = arrivals − workers / job time
 *
 * So added workers slow the growth by their number over the job time, and no fall is faster than all workers can work.
 */
import { clamp } from '../../values';
import { FIRST_GUESS_SECONDS, type QueueInterval } from './job-time';

/** A step in the count of workers moves the estimate halfway if it is this share of the fleet. Chosen by cost. */
const TELLING_STEP = 0.5;
/** One step shows at most this many times the speed that was believed, since the arrivals may have changed with it. */
const MAX_SPEED_FACTOR = 3;
/** The share of the speed that a step shows which is relied on, because late jobs cost more than idle workers. Chosen by cost. */
const SPEED_SHARE = 0.75;
/** A phase is remembered for this many samples, or job times if those are longer. */
const PHASE_SPANS = 3;

/** A time in which the count of workers stayed the same, and jobs waited. */
interface Phase {
  workers: number;
  seconds: number;
  growth: number;
}

export class BacklogJobTime {
  private phase: Phase | undefined;
  private phaseBefore: Phase | undefined;
  /** Seconds for which workers have had a backlog. */
  private backlogSeconds = 0;

  constructor(private jobSeconds: number | null = null) {}

  /** `null` until the backlog has fallen. */
  get known(): number | null {
    return this.jobSeconds;
  }

  get seconds(): number {
    return this.jobSeconds ?? Math.max(FIRST_GUESS_SECONDS, this.backlogSeconds / 2);
  }

  learn({ backlog, backlogBefore, seconds, workers, isSteady }: QueueInterval): void {
    if (!workers) return;
    this.backlogSeconds = backlogBefore ? this.backlogSeconds + seconds : this.backlogSeconds / 2;
    if (!backlogBefore) this.phase = this.phaseBefore = undefined;
    if (!isSteady || !backlogBefore) return;

    if (this.phase?.workers !== workers)
      [this.phaseBefore, this.phase] = [this.phase, { workers, seconds: 0, growth: 0 }];
    const { phase } = this;
    const growth = backlog - backlogBefore;
    // Only the end of a long phase tells the present arrivals.
    const kept = Math.exp(-seconds / (PHASE_SPANS * Math.max(seconds, this.seconds)));
    Object.assign(phase, { seconds: kept * phase.seconds + seconds, growth: kept * phase.growth + growth });

    if (backlog && phase.seconds >= 2 * this.seconds) this.compareWithPhaseBefore(phase);
    // Each worker may have finished one job that it had all but done before.
    if (-phase.growth >= 2 * workers) {
      this.jobSeconds = Math.min(this.jobSeconds ?? Infinity, (workers * phase.seconds) / (-phase.growth - workers));
    }
  }

  private compareWithPhaseBefore(phase: Phase): void {
    const { phaseBefore: before } = this;
    this.phaseBefore = undefined;
    if (!before || before.workers > phase.workers) return;
    const added = phase.workers - before.workers;
    const believed = 1 / this.seconds;
    const shown = ((before.growth / before.seconds - phase.growth / phase.seconds) / added) * SPEED_SHARE;
    const gain = added / (added + TELLING_STEP * phase.workers);
    if (this.jobSeconds !== null || shown > 0)
      this.jobSeconds = 1 / (believed + gain * (clamp(shown, 0, MAX_SPEED_FACTOR * believed) - believed));
  }
}
