import { roundSeconds, type CallInterval } from './interval';

/** Latency over the unloaded one: what a cut aims at, and from where the service counts as congested. */
const STRETCH = { aim: 1.15, congested: 1.35 };
/** Seconds that a busy Node-RED adds to any call, and that are not held against the service. */
const SLACK = 0.005;
/** A batch is judged once its mean is known to this share, or else at its most calls. */
const PRECISION = 0.1;
const BATCH_CALLS = { fewest: 4, most: 200 };
/** Batches after a cut before the ceiling is raised again. */
const REST_BATCHES = 6;
/** The ceiling rises by this factor for each batch that finds the service unloaded. */
const RAISE = 1.2;
/** Below this mean of calls in flight, they do not wait for each other. */
const ALONE = 1.2;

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
  private unloaded: number | undefined;
  private batch = emptyBatch();
  /** Seconds for which results are still of calls that were made before the last cut. */
  private stale = 0;
  private rest = 0;
  /** The last batch was congested too. One alone may be a pause of this process. */
  private suspected = false;
  /** The last batch ended in a cut. The first of a run may lie across the slow-down, so it is not compared with. */
  private cutting = false;
  /** Where the second cut of the present run began. */
  private beforeCuts: { concurrency: number; latency: number } | undefined;

  /** Whether the ceiling answers a slow-down. */
  get limiting(): boolean {
    return this.unloaded !== undefined && this.ceiling < Infinity;
  }

  observe({ seconds, accepted, latency, deviation, concurrency }: CallInterval): void {
    if (this.stale > 0) return void (this.stale -= seconds);
    const { batch } = this;
    batch.seconds += seconds;
    batch.calls += accepted;
    batch.latency += accepted * latency;
    batch.squares += accepted * (latency ** 2 + deviation ** 2);
    batch.concurrency += accepted * concurrency;
    if (batch.calls < BATCH_CALLS.fewest) return;

    const mean = batch.latency / batch.calls;
    const standardError = Math.sqrt(Math.max(0, batch.squares / batch.calls - mean ** 2) / (batch.calls - 1));
    if (this.unloaded === undefined) {
      this.unloaded = mean + 2 * standardError;
      this.ceiling = Infinity;
    } else {
      const precise = standardError <= PRECISION * mean || batch.calls >= BATCH_CALLS.most;
      if (!precise || batch.seconds < roundSeconds(mean)) return;
      const concurrency = batch.concurrency / batch.calls;
      const lowest = Math.min(this.unloaded, mean + 2 * standardError);
      this.unloaded = concurrency < ALONE ? Math.max(lowest, (lowest + mean) / 2) : lowest;
      this.judge(mean, standardError, concurrency, this.unloaded);
    }
    this.batch = emptyBatch();
  }

  private judge(latency: number, standardError: number, concurrency: number, unloaded: number): void {
    const aim = STRETCH.aim * unloaded + SLACK / 2;
    const congested = latency - 2 * standardError > STRETCH.congested * unloaded + SLACK;
    if (congested && (this.suspected || this.limiting)) return this.cut(latency, concurrency, aim);
    this.suspected = congested;
    this.cutting = false;
    this.beforeCuts = undefined;
    if (this.rest-- > 0 || latency - standardError > aim) return;
    const binding = concurrency > this.ceiling / 2;
    this.ceiling = binding ? Math.ceil(RAISE * this.ceiling) : Infinity;
  }

  private cut(latency: number, concurrency: number, aim: number): void {
    const before = this.beforeCuts ?? { concurrency, latency };
    const halved = concurrency <= 0.6 * before.concurrency;
    if (concurrency < ALONE || (halved && latency > 0.85 * before.latency)) {
      this.unloaded = latency;
      this.ceiling = Math.ceil(2 * before.concurrency);
      this.rest = 0;
      this.beforeCuts = undefined;
    } else {
      if (halved || (this.cutting && !this.beforeCuts)) this.beforeCuts = { concurrency, latency };
      this.ceiling = Math.max(1, Math.round(concurrency * Math.max(0.25, aim / latency)));
      this.rest = REST_BATCHES;
    }
    this.suspected = false;
    this.cutting = true;
    this.stale = latency;
  }
}

/** Sums over the accepted calls. */
function emptyBatch(): Record<'seconds' | 'calls' | 'latency' | 'squares' | 'concurrency', number> {
  return { seconds: 0, calls: 0, latency: 0, squares: 0, concurrency: 0 };
}
