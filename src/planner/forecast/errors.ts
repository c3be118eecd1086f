/**
 * What a forecast has learned of its own errors: their usual size, which is called the spread, and a histogram of errors
 * in spreads. The histogram begins as Student's t with 4 degrees of freedom. Ages and weights are in horizons.
 */
import * as v from 'valibot';
import { clamp } from '../../values';
import { amount } from '../../schemas';
import { numbers, zeros } from '../schema';

const MIDDLE_BIN = 120;
const BINS = 2 * MIDDLE_BIN + 1;
const BIN_SPREADS = 0.1;
const HISTOGRAM_HORIZONS = 1000;
/** How many horizons of errors Student's t counts as, and how many errors the first guess of the spread counts as. */
const PRIOR_WEIGHT = 32;
const GUESS_WEIGHT = 5;
/** The spread is a mean over this many horizons. Chosen by cost. */
const SPREAD_HORIZONS = 300;
/** A burst counts as at most this many spreads, or it would keep the margin wide for hours. Chosen by cost. */
const MAX_ERROR = 7;

const STUDENT = Array.from({ length: BINS }, (_, bin) => 0.375 * BIN_SPREADS * (1 + errorAt(bin) ** 2 / 4) ** -2.5);

export const errorsSchema = v.object({
  count: amount,
  /** The mean absolute error. */
  usual: amount,
  histogram: numbers(BINS),
  weight: amount,
});
export type ForecastErrors = v.InferOutput<typeof errorsSchema>;

export function newErrors(): ForecastErrors {
  return { count: 0, usual: 0, histogram: zeros(BINS), weight: 0 };
}

/** Records an error whose expected size was `spread`. */
export function observe(errors: ForecastErrors, error: number, spread: number, weight: number): void {
  if (errors.count++ === 0) errors.usual = spread;
  const size = Math.min(Math.abs(error), MAX_ERROR * Math.max(errors.usual, spread));
  errors.usual += Math.max(1 / (errors.count + GUESS_WEIGHT), weight / SPREAD_HORIZONS) * (size - errors.usual);

  const kept = 1 - weight / HISTOGRAM_HORIZONS;
  const { histogram } = errors;
  for (let bin = 0; bin < BINS; bin++) histogram[bin] *= kept;
  histogram[
    MIDDLE_BIN + clamp(Math.round(error / Math.max(spread, errors.usual) / BIN_SPREADS), -MIDDLE_BIN, MIDDLE_BIN)
  ] += weight;
  errors.weight = kept * errors.weight + weight;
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
