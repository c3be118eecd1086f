import { clamp } from '../../values';
import { roundSeconds, type CallInterval } from './interval';

/** Ratios of latency to unloaded latency. A cut aims at `aim`, and the service is congested above `congested`. */
const LATENCY_RATIO = { aim: 1.15, congested: 1.3 };
/** The latency that this process may cause itself: some time for timers, and the turns of the event loop that a call takes. */
const SLACK = { seconds: 0.005, turns: 5 };
/** The lateness of samples is a running mean over this many of them. */
const LATENESS_SAMPLES = 10;
/** A batch has at least `calls` calls. It lasts one round if its mean is known to `precision`, and otherwise `rounds` rounds. */
const BATCH = { calls: 4, precision: 0.08, rounds: 4 };
/** The unloaded latency is measured at this share of the service's capacity, so that no call has to wait. */
const MEASURING_SHARE = 0.75;

interface Batch {
  latency: number;
  standardError: number;
  concurrency: number;
}

/**
 * Keeps a service that queues its calls near its unloaded latency. By Little's law, it can work on
 *
 *     in flight × unloaded latency / latency
 *
 * calls at once. A service can also become slower whatever its load. So each congestion is followed by one batch with
 * fewer calls, which measures the unloaded latency again. If that latency is no lower, the formula asks for no cut.
 */
export class LatencyGuard {
  private unloaded = Infinity;
  private sums = emptySums();
  /** Seconds by which samples come later than asked, as they do in a busy process. */
  private lateness = 0;
  /** The congested batch that has led to the present measurement. */
  private cause: (Batch & { isRepeat: boolean }) | undefined;

  /** Whether a first latency has been measured. Until then, calls must go one at a time. */
  get isReady(): boolean {
    return this.unloaded < Infinity;
  }

  get isMeasuring(): boolean {
    return this.cause !== undefined;
  }

  noteLateSample(seconds: number): void {
    this.lateness += (clamp(seconds, 0, 1) - this.lateness) / LATENESS_SAMPLES;
  }

  /** Returns a new limit on the calls in flight, which may be `Infinity`, or nothing if the present `limit` can stay. */
  observe(interval: CallInterval, limit: number): number | undefined {
    // Calls with a higher concurrency than the limit were made before the last cut.
    const batch = interval.concurrency > limit ? undefined : this.gather(interval);
    if (!batch) return undefined;
    const { latency, standardError } = batch;
    const { cause } = this;
    const slack = SLACK.seconds + SLACK.turns * this.lateness;
    const isCongested = latency - 2 * standardError > LATENCY_RATIO.congested * this.unloaded + slack;
    this.cause = undefined;

    // The first congested batch may include calls from before the congestion, and so cut too little. So it is measured
    // twice.
    if (cause && (!isCongested || cause.isRepeat)) {
      this.unloaded = latency + standardError;
      const useful = callsAt(LATENCY_RATIO.aim * latency + slack / 2, cause);
      return isCongested && useful >= cause.concurrency ? Infinity : useful;
    }
    this.unloaded = Math.min(this.unloaded, latency + 2 * standardError);
    if (!isCongested) return undefined;
    this.cause = { ...batch, isRepeat: cause !== undefined };
    return callsAt(MEASURING_SHARE * this.unloaded + slack / 2, batch);
  }

  private gather({ seconds, accepted, latency, deviation, concurrency }: CallInterval): Batch | undefined {
    const { sums } = this;
    sums.seconds += seconds;
    sums.calls += accepted;
    sums.latency += accepted * latency;
    sums.squares += accepted * (latency ** 2 + deviation ** 2);
    sums.concurrency += accepted * concurrency;
    if (sums.calls < BATCH.calls) return undefined;

    const mean = sums.latency / sums.calls;
    const standardError = Math.sqrt(Math.max(0, sums.squares / sums.calls - mean ** 2) / (sums.calls - 1));
    const rounds = standardError <= BATCH.precision * mean ? 1 : BATCH.rounds;
    if (this.isReady && sums.seconds < rounds * roundSeconds(Math.min(this.unloaded, mean))) return undefined;
    this.sums = emptySums();
    return { latency: mean, standardError, concurrency: sums.concurrency / sums.calls };
  }
}

/** The calls in flight that give this latency, at the throughput of a congested batch. */
function callsAt(latency: number, congested: Batch): number {
  return Math.max(1, Math.round((congested.concurrency * latency) / congested.latency));
}

/** Sums over the accepted calls. */
function emptySums(): Record<'seconds' | 'calls' | 'latency' | 'squares' | 'concurrency', number> {
  return { seconds: 0, calls: 0, latency: 0, squares: 0, concurrency: 0 };
}
