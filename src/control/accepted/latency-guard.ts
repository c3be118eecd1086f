import { roundSeconds, type CallInterval } from './interval';

/** Latency over the unloaded one: what a cut aims at, and from where the service counts as congested. */
const STRETCH = { aim: 1.15, congested: 1.35 };
/** A batch is judged once its mean is known to this share, or else after so many rounds. */
const BATCH = { calls: 4, precision: 0.08, rounds: 4 };
/** Congested batches in a row that lead to a cut. One alone may be a pause, and each cut that was in vain asks for more. */
const BATCHES_BEFORE_CUT = { least: 2, most: 6 };
/** Batches before the ceiling is raised: after a raise that congested the service, and while its latency is above the aim. */
const REST = 6;
/** The factor of a first raise. Each further one in a row is its square, up to a doubling. */
const RAISE = 1.15;
/** A cut that no raise led to goes this far below the aim, so that the unloaded latency shows. */
const UNDERSHOOT = 0.7;
/** From this many times the unloaded latency, a batch is not waited out. */
const SWAMPED = 2;
/** Below this mean of calls in flight, they do not wait for each other. */
const ALONE = 1.2;

interface Batch {
  latency: number;
  standardError: number;
  concurrency: number;
  /** Calls accepted a second. */
  rate: number;
}

/**
 * Keeps a service that queues its calls near its unloaded latency, with a ceiling on the calls in flight. By Little's
 * law, the calls that it can work on at once are
 *
 *     in flight × unloaded latency / latency
 *
 * The unloaded latency is the lowest seen, at first with one call at a time. A service can also become slower whatever
 * its load. That shows when halving the calls does not help, and its latency is then taken as the new unloaded one.
 */
export class LatencyGuard {
  ceiling = 1;
  private unloaded = 0;
  private sums = emptySums();
  /** Seconds, at most, for which results may still be of calls that were made before the last cut. */
  private stale = 0;
  private rest = 0;
  private raises = 0;
  private lastLatency = 0;
  private congestedBatches = 0;
  private patience = BATCHES_BEFORE_CUT.least;
  /** Where the present run of cuts began. */
  private beforeCuts: Batch | undefined;

  /** Whether the ceiling answers a slow-down. */
  get limiting(): boolean {
    return this.unloaded > 0 && this.ceiling < Infinity;
  }

  /** `slack`: the seconds that this process may have added to a call, and that are not held against the service. */
  observe(interval: CallInterval, slack: number): void {
    const stale = this.stale > 0 && (!interval.accepted || interval.concurrency > this.ceiling);
    this.stale = stale ? this.stale - interval.seconds : 0;
    const batch = stale ? undefined : this.gather(interval, slack);
    if (!batch) return;
    const { latency, standardError, concurrency } = batch;
    if (!this.unloaded) [this.unloaded, this.ceiling] = [Infinity, Infinity];
    this.unloaded = Math.min(this.unloaded, latency + standardError);
    if (concurrency < ALONE) this.unloaded = Math.max(this.unloaded, (this.unloaded + latency) / 2);

    const aim = STRETCH.aim * this.unloaded + slack / 2;
    const congested = latency - 2 * standardError > STRETCH.congested * this.unloaded + slack;
    this.congestedBatches = congested ? this.congestedBatches + 1 : 0;
    if (!congested) this.relax(batch, aim);
    else if (this.raises || this.beforeCuts || this.congestedBatches >= this.patience) this.cut(batch, aim);
  }

  private gather(
    { seconds, accepted, latency, deviation, concurrency }: CallInterval,
    slack: number,
  ): Batch | undefined {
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
    const swamped = mean - 2 * standardError > SWAMPED * this.unloaded + slack;
    if (this.unloaded && sums.seconds < (swamped ? roundSeconds(this.unloaded) : rounds * roundSeconds(mean)))
      return undefined;
    this.sums = emptySums();
    return {
      latency: mean,
      standardError,
      concurrency: sums.concurrency / sums.calls,
      rate: sums.calls / sums.seconds,
    };
  }

  private relax({ latency, standardError, concurrency }: Batch, aim: number): void {
    const raisedFreely = this.raises > 0 && latency < Math.sqrt(RAISE) * this.lastLatency;
    this.lastLatency = latency;
    this.beforeCuts = undefined;
    if (!this.limiting || this.rest-- > 0) return;
    if (concurrency < this.ceiling / 2) {
      [this.ceiling, this.raises] = [Infinity, 0];
    } else if (latency - standardError <= aim || raisedFreely || this.rest < -REST) {
      this.ceiling = Math.ceil(this.ceiling * Math.min(2, RAISE ** (2 ** this.raises++)));
      this.rest = 0;
    } else this.raises = 0;
  }

  private cut(batch: Batch, aim: number): void {
    const { latency, concurrency } = batch;
    const before = this.beforeCuts ?? batch;
    const halved = concurrency <= 0.6 * before.concurrency;
    const inVain = concurrency < ALONE || (halved && latency > 0.85 * before.latency);
    if (inVain) {
      this.unloaded = latency;
      this.ceiling = Math.ceil(2 * before.concurrency);
      this.patience = Math.min(BATCHES_BEFORE_CUT.most, this.patience + 1);
      this.beforeCuts = undefined;
    } else {
      if (halved) this.patience = BATCHES_BEFORE_CUT.least;
      // A batch that follows a raise is cut at once, and may lie across a slow-down, so it is not compared with.
      this.beforeCuts = this.raises ? undefined : halved ? batch : before;
      const useful = (this.raises ? 1 : UNDERSHOOT) * aim * Math.max(batch.rate, (0.8 * concurrency) / latency);
      this.ceiling = Math.max(1, Math.round(Math.min(useful, 0.9 * concurrency)));
    }
    this.rest = this.raises && !inVain ? REST : 0;
    this.raises = this.congestedBatches = 0;
    this.stale = SWAMPED * latency;
  }
}

/** Sums over the accepted calls. */
function emptySums(): Record<'seconds' | 'calls' | 'latency' | 'squares' | 'concurrency', number> {
  return { seconds: 0, calls: 0, latency: 0, squares: 0, concurrency: 0 };
}
