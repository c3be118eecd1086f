/** Tells whether a series is rising or falling beyond chance: a freezer that has failed, a tank that has begun to drain. */
import { median } from '../statistics';

/** In samples. */
export const MOTION_SPANS = [6, 24];
/** Chance takes a series this many standard deviations away about once in 2,000 times. */
const FAR = 3.5;
/** The roughness is that of this many of the latest values. */
const RECENT = 500;
/** The median size of a random walk's second differences, in standard deviations of its first. */
const MEDIAN_BEND = 0.95;
/** The roughness over a span is measured in a series of at least this many spans. */
const MIN_SPANS = 8;

/** The standard deviation of a series' chance change in one step, and in each of the `MOTION_SPANS`. */
export interface Roughness {
  step: number;
  spans: number[];
}

/**
 * A slope adds nothing to it. Over a span, a random walk strays by the root of its length; the noise of a gauge does not
 * add up so, which lets a much slower drift be seen through it.
 */
export function roughnessOf(values: Float64Array): Roughness {
  const recent = values.subarray(-RECENT);
  const over = (span: number): number => {
    const bends = recent.subarray(2 * span).map((value, t) => Math.abs(value - 2 * recent[t + span] + recent[t]));
    return median(bends) / MEDIAN_BEND;
  };
  const step = over(1);
  const measured = (span: number): number => (recent.length < MIN_SPANS * span ? Infinity : Math.max(step, over(span)));
  return { step, spans: MOTION_SPANS.map(measured) };
}

/** After the first `origin` values: 1 if it is rising, -1 if it is falling, or 0. */
export function motionAt(values: Float64Array, origin: number, { step, spans }: Roughness): number {
  const [short, long] = MOTION_SPANS.map((span) => Math.min(span, origin - 1));
  const [lately, overall] = [short, long].map((span) => values[origin - 1] - values[origin - 1 - span]);
  const [farLately, farOverall] = [short, long].map((span, at) => FAR * Math.min(spans[at], step * Math.sqrt(span)));
  if (Math.abs(lately) > farLately) return Math.sign(lately);
  const shortfall = Math.sign(overall) * ((overall * short) / long - lately);
  const stopped = shortfall > FAR * step && Math.abs(lately) < shortfall;
  return Math.abs(overall) > farOverall && !stopped ? Math.sign(overall) : 0;
}
