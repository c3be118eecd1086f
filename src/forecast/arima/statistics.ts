import { mean } from '../statistics';

/** Σ (x(t) − centre)(x(t − lag) − centre). */
export function crossProduct(values: Float64Array, centre: number, lag = 0): number {
  let sum = 0;
  for (let t = lag; t < values.length; t++) sum += (values[t] - centre) * (values[t - lag] - centre);
  return sum;
}

/** The series after x(t) − x(t − lag), for each of `lags` in turn. */
export function difference(values: Float64Array, lags: number[]): Float64Array {
  return lags.reduce((series, lag) => series.subarray(lag).map((value, t) => value - series[t]), values);
}

/** Whether `changes`, a series or its differences, vary by no more than the rounding of `values` explains. */
export function isConstant(changes: Float64Array, values: Float64Array): boolean {
  const size = Math.sqrt(crossProduct(values, 0) / values.length);
  const noise = Math.max(32 * Number.EPSILON * size, 1e-100);
  return changes.every((change) => Math.abs(change - changes[0]) <= noise);
}

const KPSS_5_PERCENT = 0.463;

/**
 * The KPSS test (Kwiatkowski, Phillips, Schmidt and Shin, 1992): Σ S(t)² / (n² σ²), where S sums the deviations from
 * the mean and σ² is their long-run variance under a Bartlett window of ⌊3√n / 13⌋ lags. A trend or a random walk
 * makes it large.
 */
export function isStationary(values: Float64Array): boolean {
  const centre = mean(values);
  const lags = Math.floor((3 * Math.sqrt(values.length)) / 13);
  let variance = crossProduct(values, centre);
  for (let lag = 1; lag <= lags; lag++) variance += 2 * (1 - lag / (lags + 1)) * crossProduct(values, centre, lag);
  let squares = 0;
  for (let t = 0, sum = 0; t < values.length; t++) squares += (sum += values[t] - centre) * sum;
  return squares <= KPSS_5_PERCENT * values.length * variance;
}
