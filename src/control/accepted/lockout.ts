import { clamp } from '../../values';
import type { CallInterval } from './interval';

/** Refusals in a row, with no call accepted, that make a lockout. */
const REFUSALS = 2;
/** Seconds between probes: at least, and at most. */
const PROBE_GAP = { shortest: 0.1, longest: 30 };
/** `Retry-After` counts whole seconds, so a shorter lockout ends sooner than it says. */
const RETRY_AFTER_FROM = 1;

/** A time in which a service refuses every call, as one does whose window is spent. It gets only probes then. */
export class Lockout {
  /** Since the first of the refusals in a row. */
  seconds = 0;
  private refusals = 0;
  private retryIn = 0;

  get active(): boolean {
    return this.refusals >= REFUSALS;
  }

  /** Probes thin out as it lasts: 0.25 s apart after a second, 5 s after a minute. None goes during a `Retry-After`. */
  get probeRate(): number {
    if (this.retryIn > 0) return 0;
    const gap = Math.min(this.seconds / 4, 0.7 * Math.sqrt(this.seconds));
    return 1 / clamp(gap, PROBE_GAP.shortest, PROBE_GAP.longest);
  }

  end(): void {
    this.seconds = this.refusals = this.retryIn = 0;
  }

  /** `latency` is that of accepted calls. For so long, a service that is merely full accepts nothing either. */
  observe({ seconds, accepted, refused, retryAfter = 0 }: CallInterval, latency: number): void {
    if (accepted) this.end();
    else if (refused || this.seconds) {
      this.seconds += seconds;
      if (this.seconds > latency) this.refusals += refused;
      this.retryIn = Math.max(this.retryIn - seconds, this.seconds >= RETRY_AFTER_FROM ? retryAfter : 0);
    }
  }
}
