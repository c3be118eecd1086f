import { clamp } from '../values';
import type { Throughput, PrefetchRange } from './window';

/** Lets the work become this many times slower within one sample, at no loss of rate. */
const HEADROOM = 2.5;
/** Seconds allowed for the trip to the broker and for late timers: at least, and at most. */
const TRANSIT = { min: 0.02, max: 0.5 };
/** Seconds of latency assumed until one is measured. The window then holds a second of deliveries. */
const FIRST_LATENCY = 0.4;
/** Samples between tries at a larger window that has not helped. */
const REST = { first: 4, longest: 64 };

/**
 * The window for a consumer whose releases are paced at the setpoint r. By Little's law:
 *
 *     u = r × (2.5 × latency + transit) + 1
 *
 * A full downstream service also shows a rising latency, and the formula would flood it. So while the rate falls short
 * the window at most doubles, and a raise that does not lift the rate is taken back.
 */
export class PacedWindow {
  private latency = FIRST_LATENCY;
  private transit = TRANSIT.min;
  /** Where the last raise started from, until its effect is known. */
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

  /** Whether the rate is short, and a larger window has been found not to help. */
  get full(): boolean {
    return this.rest > 0;
  }

  windowFor(setpoint: number): number {
    const wanted = Math.ceil(setpoint * (HEADROOM * this.latency + this.transit)) + 1;
    return clamp(Math.min(wanted, this.ceiling), this.limits.min, this.limits.max);
  }
}
