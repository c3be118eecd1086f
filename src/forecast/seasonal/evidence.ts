/** How far a forecast can be trusted, given how much of the series has been seen. */
import type { Bounds } from './bounds';

/** A forecast is trusted for this many times as long as the series has been seen. */
const MAX_LEAD = 4;
/** A series is young for this many days. Until its daily cycle is known, a fall may be only the usual fall at night. */
const YOUNG_DAYS = 2;
/**
 * A young series is trusted to move by this many times the range that it has covered. A room that has cooled
 * from 22 to 18 °C may reach 12, but not 0. A tank is said to run empty once it has lost two fifths.
 */
const MAX_RANGES = 1.5;

/** How many of the first forecast `values` have enough evidence. `length` and `day` are in samples. */
export function trustedStepsOf(values: number[], seen: Bounds, length: number, day: number): number {
  const reach = length < YOUNG_DAYS * day ? MAX_RANGES * (seen.max - seen.min) : Infinity;
  const tooFar = values.findIndex((value) => Math.abs(value - values[0]) > reach);
  return Math.min(tooFar < 0 ? values.length : tooFar, MAX_LEAD * (length - 1));
}
