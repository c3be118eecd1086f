/** The count beyond which instances did not help. It holds for a time, and only while the service stays as it was. */
import { chanceIn, NO_TRAFFIC, sum, type Traffic } from './traffic';

/** A throughput that has changed by more than this share shows that the limit was another. */
const CHANGE_SHARE = 0.25;
/** For this many seconds, the instances that were given back may still disturb the throughput. */
const MIN_SECONDS = 60;

export class Ceiling {
  private since = NO_TRAFFIC;

  /** `larger` is the traffic of the fleet that did not help. */
  constructor(
    readonly count: number,
    private readonly seconds: number,
    private readonly larger: Traffic,
  ) {}

  /** Takes a window, and tells whether the ceiling still holds. */
  holdsAfter(window: Traffic): boolean {
    const { seconds, served } = (this.since = sum(this.since, window));
    const scale = seconds / this.larger.seconds;
    const expected = this.larger.served * scale;
    if (seconds < MIN_SECONDS) return true;
    return (
      seconds < this.seconds &&
      Math.abs(served - expected) <= Math.max(CHANGE_SHARE * expected, chanceIn(2 * expected * (1 + scale)))
    );
  }
}
