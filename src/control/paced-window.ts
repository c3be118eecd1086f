import { clamp } from '../values';
import type { Throughput, PrefetchRange } from './window';

/** The work may become this many times slower within one sample, and the rate is still reached. */
const HEADROOM = 2.5;
/** The bounds of the time that is allowed for the trip to the broker and for late timers, in seconds. */
const TRANSIT = { min: 0.02, max: 0.5 };
/** Seconds of latency assumed until one is measured. The window then holds a second of deliveries. */
const FIRST_LATENCY = 0.4;
/** How many samples pass before a larger window is tried again, after it has not helped. */
const REST = { first: 4, longest: 64 };

/**
 * The window for a consumer whose releases are paced at the setpoint r. By Little's law:
 *
 *     u = r × (2.5 × latency + transit) + 1
 *
 * An overloaded service also shows a rising latency, and the formula would overload it further. So while the rate is too
 * low, the window at most doubles, and an increase that does not raise the rate is undone.
 */
export class PacedWindow {
  private latency = FIRST_LATENCY;
  private transit = TRANSIT.min;
  /** The state before the last increase. It is kept until the effect of that increase is known. */
  private trial: { from: Throughput; transit: number } | undefined;
  private ceiling = Infinity;
  private rest = 0;
  private nextRest = REST.first;

  constructor(private readonly limits: PrefetchRange) {}

  observe(throughput: Throughput, onTarget: boolean): void {
    const { trial } = this;
    this.trial = undefined;
    this.latency = throughput.latency;
    if (onTarget) {
      this.transit = Math.max(TRANSIT.min, 0.98 * this.transit);
      [this.ceiling, this.rest, this.nextRest] = [Infinity, 0, REST.first];
    } else if (trial && throughput.rate < 1.1 * trial.from.rate) {
      [this.ceiling, this.transit, this.rest] = [trial.from.prefetch, trial.transit, this.nextRest];
      this.nextRest = Math.min(2 * this.nextRest, REST.longest);
    } else if (this.rest-- <= 0) {
      this.trial = { from: throughput, transit: this.transit };
      this.ceiling = 2 * throughput.prefetch;
      this.transit = clamp(
        1.5 * (throughput.prefetch / throughput.rate - throughput.latency),
        this.transit,
        TRANSIT.max,
      );
    }
  }

  /** Whether the rate is too low and a larger window has not helped. */
  get full(): boolean {
    return this.rest > 0;
  }

  windowFor(setpoint: number): number {
    const wanted = Math.ceil(setpoint * (HEADROOM * this.latency + this.transit)) + 1;
    return clamp(Math.min(wanted, this.ceiling), this.limits.min, this.limits.max);
  }
}
