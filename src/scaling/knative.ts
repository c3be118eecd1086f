import { brief } from '../values';
import { askFor, hasWork, type Policy, type PolicyResult, type Sample } from './sample';

const STABLE_SECONDS = 60;
const PANIC_SECONDS = 6;
const PANIC_FACTOR = 2;

/**
 * Knative's pod autoscaler, where `target` is the requests in flight that one instance should have:
 *
 *     request = ⌈mean concurrency over 60 s / target⌉
 *
 * When the mean over 6 s asks for twice the ready count it follows that mean, and removes nothing for 60 s. It at most
 * halves the fleet in a step. Queued requests count as concurrency, so an overload makes it overshoot.
 */
export class Knative implements Policy {
  private window: { timestamp: number; concurrency: number }[] = [];
  private panickedAt = -Infinity;

  constructor(private readonly target: number) {}

  decide(sample: Sample): PolicyResult {
    const { requests, timestamp, ready, booting } = sample;
    if (requests?.concurrency === undefined) {
      throw new Error('put a proxy before the fleet for Knative: msg.fleet.requests.concurrency is missing');
    }
    const isWithin = (seconds: number, then: number): boolean => then <= timestamp && timestamp - then < seconds * 1000;
    this.window = this.window.filter((old) => isWithin(STABLE_SECONDS, old.timestamp));
    this.window.push({ timestamp, concurrency: requests.concurrency + (requests.waiting ?? 0) });
    const meanOver = (seconds: number): number => {
      const recent = this.window.filter((old) => isWithin(seconds, old.timestamp));
      return recent.reduce((sum, { concurrency }) => sum + concurrency, 0) / recent.length;
    };

    const [stable, panic] = [meanOver(STABLE_SECONDS), meanOver(PANIC_SECONDS)];
    const [stableCount, panicCount] = [Math.ceil(stable / this.target), Math.ceil(panic / this.target)];
    if (panicCount >= PANIC_FACTOR * Math.max(1, ready)) this.panickedAt = timestamp;
    if (isWithin(STABLE_SECONDS, this.panickedAt)) {
      return askFor(sample, Math.max(ready + booting, panicCount), `in panic, ${brief(panic)} requests are in flight`);
    }
    const count = Math.max(stableCount, Math.floor(ready / 2), hasWork(sample) ? 1 : 0);
    return askFor(sample, count, `${brief(stable)} requests in flight ask for ${stableCount}`);
  }
}
