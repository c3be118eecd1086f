/** How far a forecast can be trusted, given how much of the series has been seen. */
import type { Bounds } from './bounds';

/** A forecast is trusted for this many times as long as the series has been seen. */
const MAX_LEAD = 4;
/** Until then, a fall may be only the night's. A daily cycle shows within this many days. */
const YOUNG_DAYS = 2;
/**
 * A young series is trusted to move by this many times the range that it has covered. A room that has cooled
 * from 22 to 18 °C may reach 12, but not 0. A tank is said to run empty once it has lost two fifths.
 */
const MAX_RANGES = 1.5;

export class Evidence {
  private readonly seen: Bounds;

  /** `length` and `day` are in samples. */
  constructor(
    seen: Bounds,
    private length: number,
    private readonly day: number,
  ) {
    this.seen = { ...seen };
  }

  /** Takes the value that comes `steps` slots after the last. */
  add(value: number, steps: number): void {
    this.length += steps;
    this.seen.min = Math.min(this.seen.min, value);
    this.seen.max = Math.max(this.seen.max, value);
  }

  /** How many of the first `values` rest on enough evidence. */
  trustedSteps(values: number[]): number {
    const { min, max } = this.seen;
    const reach = this.length < YOUNG_DAYS * this.day ? MAX_RANGES * (max - min) : Infinity;
    const tooFar = values.findIndex((value) => Math.abs(value - values[0]) > reach);
    return Math.min(tooFar < 0 ? values.length : tooFar, MAX_LEAD * (this.length - 1));
  }
}
