import type { ConsumerState, Results } from '../messages';
import { isRefusal, type Decision } from './decision';
import type { Job } from './job';

type ResultFields = Pick<
  ConsumerState,
  'results' | 'acceptedLatency' | 'acceptedDeviation' | 'acceptedConcurrency' | 'refusedConcurrency' | 'retryAfter'
>;

export interface Totals {
  released: number;
  /** Repeats that Unique by has acked. */
  skipped: number;
  results: Required<Results>;
}

function noResults(): Required<Results> {
  return { accepted: 0, refused: 0, failed: 0, parked: 0 };
}

/** The sums over one sample's interval. Times are milliseconds. */
class Interval {
  released = 0;
  finished = 0;
  latency = 0;
  readonly results = noResults();
  readonly accepted = { latency: 0, squaredLatency: 0, concurrency: 0 };
  refusedConcurrency = Infinity;
  retryAfter: number | undefined;
}

/** Counts what happens to jobs, since the start and in the present interval. */
export class Tally {
  private readonly sums: Totals = { released: 0, skipped: 0, results: noResults() };
  private interval = new Interval();
  private firstRefusal: ((now: number) => void) | undefined;

  /** With Limit by, a refusal is about one key. It is kept out of the samples, or a controller would slow all keys. */
  constructor(private readonly limitedByKey: boolean) {}

  get totals(): Totals {
    return { ...this.sums, results: { ...this.sums.results } };
  }

  /** The listener is called at the first refusal of each interval. */
  onRefusal(listener: (now: number) => void): void {
    this.firstRefusal = listener;
  }

  released(): void {
    this.sums.released++;
    this.interval.released++;
  }

  skipped(): void {
    this.sums.skipped++;
  }

  record({ releasedAt, concurrency }: Job, decision: Decision, now: number): void {
    const { interval } = this;
    const { results, accepted } = interval;
    const totals = this.sums.results;
    const latency = now - releasedAt;
    interval.finished++;
    interval.latency += latency;
    if (decision.action === 'ack') {
      totals.accepted++;
      results.accepted++;
      accepted.latency += latency;
      accepted.squaredLatency += latency * latency;
      accepted.concurrency += concurrency;
    } else if (decision.action === 'requeue' && isRefusal(decision)) {
      totals.refused++;
      if (this.limitedByKey) return;
      interval.refusedConcurrency = Math.min(interval.refusedConcurrency, concurrency);
      interval.retryAfter = decision.retryAfter ?? interval.retryAfter;
      if (results.refused++ === 0) this.firstRefusal?.(now);
    } else {
      const result = decision.action === 'requeue' ? 'failed' : 'parked';
      totals[result]++;
      results[result]++;
    }
  }

  /** Ends the interval. `meanLatency` is `undefined` if no job was finished in it. */
  endInterval(): { released: number; meanLatency: number | undefined; fields: ResultFields } {
    const { released, finished, latency, results, accepted, refusedConcurrency, retryAfter } = this.interval;
    this.interval = new Interval();
    const fields: ResultFields = { results };
    if (results.accepted) {
      const mean = accepted.latency / results.accepted;
      fields.acceptedLatency = mean;
      fields.acceptedDeviation = Math.sqrt(Math.max(0, accepted.squaredLatency / results.accepted - mean * mean));
      fields.acceptedConcurrency = accepted.concurrency / results.accepted;
    }
    if (results.refused) fields.refusedConcurrency = refusedConcurrency;
    if (retryAfter !== undefined) fields.retryAfter = retryAfter;
    return { released, meanLatency: finished ? latency / finished : undefined, fields };
  }
}
