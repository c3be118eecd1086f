/** Detects a significant trend, as in a freezer that has failed or a tank that has begun to drain. */
import { median } from '../statistics';

/** In samples. */
export const TREND_SPANS = [6, 24];
/** Chance takes a series this many standard deviations away about once in 2,000 times. */
const FAR = 3.5;
/** The volatility is measured on this many of the latest values. */
const RECENT = 500;
/** The median size of a random walk's second differences, in standard deviations of its first. */
const MEDIAN_BEND = 0.95;
/** The volatility over a span is measured only in a series of at least this many spans. */
const MIN_SPANS = 8;

/** The standard deviation of a series' chance change in one step, and in each of the `TREND_SPANS`. */
export interface Volatility {
  step: number;
  spans: number[];
}

/**
 * A steady slope does not add to the volatility. A random walk moves by the square root of the span. The noise of a gauge
 * does not add up in that way, so a much slower drift can be detected in it.
 */
export function volatilityOf(values: Float64Array): Volatility {
  const recent = values.subarray(-RECENT);
  const over = (span: number): number => {
    const bends = recent.subarray(2 * span).map((value, t) => Math.abs(value - 2 * recent[t + span] + recent[t]));
    return median(bends) / MEDIAN_BEND;
  };
  const step = over(1);
  const measured = (span: number): number => (recent.length < MIN_SPANS * span ? Infinity : Math.max(step, over(span)));
  return { step, spans: TREND_SPANS.map(measured) };
}

/** The trend after the first `origin` values: 1 if the series is rising, -1 if it is falling, and otherwise 0. */
export function trendAt(values: Float64Array, origin: number, { step, spans }: Volatility): number {
  const [short, long] = TREND_SPANS.map((span) => Math.min(span, origin - 1));
  const [lately, overall] = [short, long].map((span) => values[origin - 1] - values[origin - 1 - span]);
  const [farLately, farOverall] = [short, long].map((span, at) => FAR * Math.min(spans[at], step * Math.sqrt(span)));
  if (Math.abs(lately) > farLately) return Math.sign(lately);
  const shortfall = Math.sign(overall) * ((overall * short) / long - lately);
  const stopped = shortfall > FAR * step && Math.abs(lately) < shortfall;
  return Math.abs(overall) > farOverall && !stopped ? Math.sign(overall) : 0;
}
