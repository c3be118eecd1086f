import type { ConsumerState, Results } from '../../messages';
import { isRefusal, type Disposition } from './disposition';
import type { Delivery } from './delivery';

type ResultFields = Pick<
  ConsumerState,
  'results' | 'acceptedLatency' | 'acceptedDeviation' | 'acceptedConcurrency' | 'refusedConcurrency' | 'retryAfter'
>;

/** What has happened to deliveries in one interval. Times are milliseconds. */
export class DeliveryTally {
  released = 0;
  readonly results: Results = { accepted: 0, refused: 0, failed: 0 };
  private latency = 0;
  private readonly accepted = { latency: 0, squaredLatency: 0, concurrency: 0 };
  private refusedConcurrency = Infinity;
  private retryAfter: number | undefined;

  /** `undefined` if nothing was settled. */
  get meanLatency(): number | undefined {
    const { accepted, refused, failed } = this.results;
    const settled = accepted + refused + failed;
    return settled ? this.latency / settled : undefined;
  }

  record({ releasedAt, concurrency }: Delivery, decision: Disposition, now: number): void {
    const latency = now - releasedAt;
    this.latency += latency;
    if (decision.action !== 'requeue') {
      this.results.accepted++;
      this.accepted.latency += latency;
      this.accepted.squaredLatency += latency * latency;
      this.accepted.concurrency += concurrency;
    } else if (isRefusal(decision)) {
      this.results.refused++;
      this.refusedConcurrency = Math.min(this.refusedConcurrency, concurrency);
      this.retryAfter = decision.retryAfter ?? this.retryAfter;
    } else {
      this.results.failed++;
    }
  }

  summary(): ResultFields {
    const { results, accepted, retryAfter } = this;
    const fields: ResultFields = { results };
    if (results.accepted) {
      const mean = accepted.latency / results.accepted;
      fields.acceptedLatency = mean;
      fields.acceptedDeviation = Math.sqrt(Math.max(0, accepted.squaredLatency / results.accepted - mean * mean));
      fields.acceptedConcurrency = accepted.concurrency / results.accepted;
    }
    if (results.refused) fields.refusedConcurrency = this.refusedConcurrency;
    if (retryAfter !== undefined) fields.retryAfter = retryAfter;
    return fields;
  }
}
