import { askFor, hasWork, type Policy, type PolicyResult, type Sample } from './sample';
import { Stabilization } from './stabilization';
import { counted, rounded } from './words';

export interface KnativeOptions {
  /** Requests in flight, or requests a second. */
  metric: 'concurrency' | 'rps';
  /** How much of the metric one instance should have. */
  target: number;
  /** The scale-down delay, in seconds. The highest request within it applies. */
  scaleDownDelay: number;
}

/** Knative's defaults. */
const STABLE_SECONDS = 60;
const PANIC_SECONDS = 6;
const PANIC_FACTOR = 2;

/**
 * Knative's pod autoscaler:
 *
 *     request = ⌈mean of the metric over 60 s / target⌉
 *
 * When the mean over 6 s asks for twice the ready count it follows that mean, and removes nothing for 60 s. It at most
 * halves the fleet in a step. Queued requests count as concurrency, so on that metric an overload makes it overshoot.
 */
export class Knative implements Policy {
  private readonly requests: Stabilization;
  private window: { timestamp: number; value: number }[] = [];
  private panickedAt = -Infinity;

  constructor(private readonly options: KnativeOptions) {
    this.requests = new Stabilization(options.scaleDownDelay);
  }

  decide(sample: Sample): PolicyResult {
    const { timestamp, ready, booting } = sample;
    const { metric, target } = this.options;
    const isWithin = (seconds: number, then: number): boolean => then <= timestamp && timestamp - then < seconds * 1000;
    this.window = this.window.filter((old) => isWithin(STABLE_SECONDS, old.timestamp));
    this.window.push({ timestamp, value: this.metricOf(sample) });
    const meanOver = (seconds: number): number => {
      const recent = this.window.filter((old) => isWithin(seconds, old.timestamp));
      return recent.reduce((sum, { value }) => sum + value, 0) / recent.length;
    };

    const burst = meanOver(PANIC_SECONDS);
    if (Math.ceil(burst / target) >= PANIC_FACTOR * Math.max(1, ready)) this.panickedAt = timestamp;
    const isPanicking = isWithin(STABLE_SECONDS, this.panickedAt);
    const mean = isPanicking ? burst : meanOver(STABLE_SECONDS);
    const request = Math.ceil(mean / target);
    const floor = isPanicking ? ready + booting : Math.max(Math.floor(ready / 2), Number(hasWork(sample)));
    const count = this.requests.highest(timestamp, Math.max(request, floor));

    const cause =
      metric === 'rps' ? `Requests arrive at ${rounded(mean)} a second` : `Requests in flight average ${rounded(mean)}`;
    const held = count > request ? ', and the fleet shrinks only after a delay' : '';
    const when = isPanicking ? ' in a burst' : '';
    return askFor(sample, count, `${cause}${when}, which asks for ${counted(request, 'instance')}${held}`);
  }

  private metricOf({ requests }: Sample): number {
    if (requests && this.options.metric === 'rps') return requests.offered;
    if (requests?.concurrency !== undefined) return requests.concurrency + (requests.waiting ?? 0);
    throw new Error(
      `put a proxy before the fleet for Knative: msg.fleet.requests${requests ? '.concurrency' : ''} is missing`,
    );
  }
}
