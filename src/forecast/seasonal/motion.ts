/** Tells whether a series is rising or falling beyond chance: a freezer that has failed, a tank that has begun to drain. */
import { median } from '../statistics';

/** In samples. */
export const MOTION_SPANS = [6, 24];
/** A random walk gets this many standard deviations away about once in 2,000 times. */
const FAR = 3.5;
/** The roughness is that of this many of the latest values. */
const RECENT = 500;
/** The median size of a random walk's second differences, in standard deviations of its steps. */
const MEDIAN_BEND = 0.95;

/** The standard deviation of the steps of a random walk that is as rough as the series. A slope adds nothing to it. */
export function roughnessOf(values: Float64Array): number {
  const recent = values.subarray(-RECENT);
  return median(recent.subarray(2).map((value, t) => Math.abs(value - 2 * recent[t + 1] + recent[t]))) / MEDIAN_BEND;
}

/** After the first `origin` values: 1 if it is rising, -1 if it is falling, or 0. */
export function motionAt(values: Float64Array, origin: number, roughness: number): number {
  const [short, long] = MOTION_SPANS.map((span) => Math.min(span, origin - 1));
  const [lately, overall] = [short, long].map((span) => values[origin - 1] - values[origin - 1 - span]);
  if (Math.abs(lately) > FAR * roughness * Math.sqrt(short)) return Math.sign(lately);
  const shortfall = Math.sign(overall) * ((overall * short) / long - lately);
  const stopped = shortfall > FAR * roughness && Math.abs(lately) < shortfall;
  return Math.abs(overall) > FAR * roughness * Math.sqrt(long) && !stopped ? Math.sign(overall) : 0;
}
