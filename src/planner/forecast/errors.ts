/**
 * What a forecast has learned of its own errors: their usual size, which is called the spread, and a histogram of errors
 * in spreads. The histogram begins as Student's t with 4 degrees of freedom. Ages and weights are in horizons.
 */
import * as v from 'valibot';
import { clamp } from '../../values';
import { amount, numbers, zeros } from '../schema';

const MIDDLE_BIN = 120;
const BINS = 2 * MIDDLE_BIN + 1;
const BIN_SPREADS = 0.1;
const HISTOGRAM_HORIZONS = 1000;
/** The horizons of evidence that Student's t is worth, and the errors that the first guess at the spread is worth. */
const PRIOR_WEIGHT = 32;
const GUESS_WEIGHT = 5;
/** For about this many horizons a large error mostly shows that the guess was too small. */
const SETTLING_HORIZONS = 20;
/** Horizons over which the recent and the usual size of errors are averaged, and the share of the recent. Chosen by cost. */
const RECENT_HORIZONS = 5;
const USUAL_HORIZONS = 300;
const RECENT_SHARE = 0.18;
/** A burst counts as at most this many usual errors, or it would keep the margin wide for hours. Chosen by cost. */
const MAX_ERROR = 7;

const STUDENT = Array.from({ length: BINS }, (_, bin) => 0.375 * BIN_SPREADS * (1 + errorAt(bin) ** 2 / 4) ** -2.5);

export const errorsSchema = v.object({
  count: amount,
  /** Mean absolute error of late, and in the long run. */
  recent: amount,
  usual: amount,
  histogram: numbers(BINS),
  weight: amount,
});
export type ForecastErrors = v.InferOutput<typeof errorsSchema>;

export function newErrors(): ForecastErrors {
  return { count: 0, recent: 0, usual: 0, histogram: zeros(BINS), weight: 0 };
}

export function spreadOf({ recent, usual }: ForecastErrors): number {
  return RECENT_SHARE * recent + (1 - RECENT_SHARE) * usual;
}

/** Takes in an error that was expected to be about `spread`, and returns the spread by which it was judged. */
export function observe(errors: ForecastErrors, error: number, spread: number, weight: number): number {
  if (errors.count++ === 0) errors.recent = errors.usual = spread;

  const size = Math.min(Math.abs(error), MAX_ERROR * Math.max(errors.usual, spread));
  const gain = (horizons: number): number => Math.max(1 / (errors.count + GUESS_WEIGHT), weight / horizons);
  errors.recent += gain(RECENT_HORIZONS) * (size - errors.recent);
  errors.usual += gain(USUAL_HORIZONS) * (size - errors.usual);

  // An early error that has corrected the spread must not widen the histogram as well.
  const judged = spread + Math.max(0, errors.usual - spread) / (1 + errors.weight / SETTLING_HORIZONS);
  const kept = 1 - weight / HISTOGRAM_HORIZONS;
  const { histogram } = errors;
  for (let bin = 0; bin < BINS; bin++) histogram[bin] *= kept;
  histogram[MIDDLE_BIN + clamp(Math.round(error / judged / BIN_SPREADS), -MIDDLE_BIN, MIDDLE_BIN)] += weight;
  errors.weight = kept * errors.weight + weight;
  return judged;
}

/** E[max(0, error − level)], all in spreads. */
export function expectedShortfall(errors: ForecastErrors, level: number): number {
  let sum = 0;
  for (let bin = BINS - 1; bin >= 0 && errorAt(bin) > level; bin--)
    sum += shareOf(errors, bin) * (errorAt(bin) - level);
  return sum;
}

/** The chance of an error above this many spreads. */
export function exceedance(errors: ForecastErrors, level: number): number {
  let sum = 0;
  for (let bin = BINS - 1; bin >= 0 && errorAt(bin) > level; bin--) sum += shareOf(errors, bin);
  return sum;
}

/** The error, in spreads, that this share of errors stays under. */
export function quantile(errors: ForecastErrors, share: number): number {
  let bin = 0;
  let sum = shareOf(errors, bin);
  while (sum < share && bin < BINS - 1) sum += shareOf(errors, ++bin);
  return errorAt(bin);
}

function errorAt(bin: number): number {
  return (bin - MIDDLE_BIN) * BIN_SPREADS;
}

function shareOf({ histogram, weight }: ForecastErrors, bin: number): number {
  return (histogram[bin] + PRIOR_WEIGHT * STUDENT[bin]) / (weight + PRIOR_WEIGHT);
}
