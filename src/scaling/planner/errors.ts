/**
 * What a forecaster has learned of its own errors: their usual size, and a histogram of errors over that size. The
 * histogram begins as Student's t with 4 degrees of freedom. Ages and weights are in horizons.
 */
import { clamp } from '../../values';

export interface Errors {
  count: number;
  /** Mean absolute error of late, and in the long run. */
  recent: number;
  usual: number;
  histogram: number[];
  weight: number;
}

const MIDDLE = 120;
const BIN = 0.1;
const MEMORY = { recent: 5, usual: 300, histogram: 1000 };
const RECENT_SHARE = 0.18;
/** A burst counts as at most this many usual errors, or one would keep the margin wide for hours. */
const LARGEST = 7;
const PRIOR_WEIGHT = 32;
/** The first guess at the size counts as this many errors. */
const GUESS_WEIGHT = 5;

const STUDENT = Array.from({ length: 2 * MIDDLE + 1 }, (_, bin) => 0.375 * BIN * (1 + sizeAt(bin) ** 2 / 4) ** -2.5);

export function newErrors(): Errors {
  return { count: 0, recent: 0, usual: 0, histogram: STUDENT.map(() => 0), weight: 0 };
}

export function spreadOf({ recent, usual }: Errors): number {
  return RECENT_SHARE * recent + (1 - RECENT_SHARE) * usual;
}

/** Takes in an error that was expected to be about `spread`, and returns the spread by which it was judged. */
export function observe(errors: Errors, error: number, spread: number, weight: number): number {
  if (errors.count++ === 0) errors.recent = errors.usual = spread;
  const size = Math.min(Math.abs(error), LARGEST * Math.max(errors.usual, spread));
  for (const span of ['recent', 'usual'] as const) {
    errors[span] += Math.max(1 / (errors.count + GUESS_WEIGHT), weight / MEMORY[span]) * (size - errors[span]);
  }
  // Early on a large error mostly shows that the guess was too small, and must not widen the histogram as well.
  const judged = spread + Math.max(0, errors.usual - spread) / (1 + errors.weight / 20);
  const kept = 1 - weight / MEMORY.histogram;
  const { histogram } = errors;
  for (let bin = 0; bin < histogram.length; bin++) histogram[bin] *= kept;
  histogram[MIDDLE + clamp(Math.round(error / judged / BIN), -MIDDLE, MIDDLE)] += weight;
  errors.weight = kept * errors.weight + weight;
  return judged;
}

/** The mean of how far an error, in spreads, reaches into the range from `from` to `from + width`, as a share of it. */
export function reachInto(errors: Errors, from: number, width: number): number {
  let sum = 0;
  for (let bin = 2 * MIDDLE; bin >= 0 && sizeAt(bin) > from; bin--) {
    sum += shareOf(errors, bin) * Math.min(1, (sizeAt(bin) - from) / width);
  }
  return sum;
}

/** The error, in spreads, that this share of errors stays under. */
export function quantile(errors: Errors, share: number): number {
  let bin = 0;
  for (let sum = shareOf(errors, 0); sum < share && bin < 2 * MIDDLE;) sum += shareOf(errors, ++bin);
  return sizeAt(bin);
}

function sizeAt(bin: number): number {
  return (bin - MIDDLE) * BIN;
}

function shareOf({ histogram, weight }: Errors, bin: number): number {
  return (histogram[bin] + PRIOR_WEIGHT * STUDENT[bin]) / (weight + PRIOR_WEIGHT);
}
