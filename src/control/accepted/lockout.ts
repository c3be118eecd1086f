import { clamp } from '../../values';
import type { CallInterval } from './interval';

/** Refusals in a row, with no call accepted, that make a lockout. */
const MIN_REFUSALS = 2;
/** The gap between probes is this share of the lockout so far, within bounds in seconds. The end is seen that late. */
const PROBE_GAP = { share: 0.3, min: 0.1, max: 5 };
/** A lockout is long from this many seconds on. A window of one second causes a shorter lockout. */
const LONG_SECONDS = 1.2;
/** Two windows count as equal if their calls differ by at most `share`. With fewer than `min` calls, that can be chance. */
const SAME_CALLS = { share: 0.1, min: 5 };
/** The longest window that is learned: two minutes, plus the delay of a probe. With a longer window, calls wait for its end. */
const MAX_WINDOW_SECONDS = 130;

/** The time from the end of one long lockout to the end of the next, and the calls accepted in it. */
interface Cycle {
  seconds: number;
  calls: number;
}

export interface EndedLockout {
  seconds: number;
  /** Present if the cycle before admitted as many calls. */
  window?: Cycle;
}

/** A time in which a service refuses every call, because its quota is used up or it is down. Only probes are sent to it. */
export class Lockout {
  private seconds = 0;
  private refusals = 0;
  private retryIn = 0;
  private cycle: Cycle = { seconds: 0, calls: 0 };
  private lastCalls = 0;

  get isActive(): boolean {
    return this.refusals >= MIN_REFUSALS;
  }

  get isLong(): boolean {
    return this.isActive && this.seconds >= LONG_SECONDS;
  }

  get maxRate(): number {
    if (!this.isActive) return Infinity;
    return this.isLong && this.retryIn > 0
      ? 0
      : 1 / clamp(PROBE_GAP.share * this.seconds, PROBE_GAP.min, PROBE_GAP.max);
  }

  /**
   * Returns the long lockout that this interval ends, if it ends one. `latency` is the latency of accepted calls. A
   * service that is only busy also accepts nothing for that long.
   */
  observe({ seconds, accepted, refused, retryAfter = 0 }: CallInterval, latency: number): EndedLockout | undefined {
    this.cycle.seconds += seconds;
    this.cycle.calls += accepted;
    if (accepted) return this.end();
    if (refused || this.seconds) {
      this.seconds += seconds;
      if (this.seconds > latency) this.refusals += refused;
      this.retryIn = Math.max(this.retryIn - seconds, retryAfter);
    }
    return undefined;
  }

  private end(): EndedLockout | undefined {
    const { seconds, isLong, cycle, lastCalls } = this;
    this.seconds = this.refusals = this.retryIn = 0;
    if (!isLong) return undefined;
    this.cycle = { seconds: 0, calls: 0 };
    this.lastCalls = cycle.calls;
    const repeats =
      cycle.calls >= SAME_CALLS.min && Math.abs(cycle.calls - lastCalls) <= SAME_CALLS.share * cycle.calls;
    return { seconds, window: repeats && cycle.seconds <= MAX_WINDOW_SECONDS ? cycle : undefined };
  }
}
