/** A weighted mean of simple predictors, with a band from its own past errors. A new value updates it without a fit. */
import { clamp } from '../../values';
import type { Prediction } from '../prediction';
import { rangeOf } from '../statistics';
import { autoregressions } from './autoregression';
import { Backtest, originsFor, type Candidate } from './backtest';
import { Band, guessWidth } from './band';
import type { Cleaned } from './cleaning';
import { Envelope } from './envelope';
import { TREND_SPANS, trendAt, volatilityOf, type Volatility } from './trend-detection';
import { profilePredictors } from './profiles';
import { risePredictors } from './rises';
import { Scale } from './scales';
import { levelPredictors, trendPredictors } from './trends';
import { TrimmedMean } from './trimmed-mean';

/** How many samples a trend must have lasted before the backtest has tested it. */
const PROVEN_TREND = 16;

interface Cycles {
  /** The periods to try, shortest first, and whether any of them has shown in the series. */
  periods: number[];
  cyclic: boolean;
  /** The series is a counter's total. */
  isTotal: boolean;
}

export class Ensemble {
  /** The candidates that have any weight, and the weights of their variants at each of the `knots`. */
  private readonly candidates: Candidate[];
  private readonly weights: Float64Array[];
  private readonly scales: Scale[];
  private readonly mean: TrimmedMean;
  /** The steps at which weights and the band were measured. Between them they lie on a line. */
  private readonly knots: number[];
  private readonly band: Band;
  private readonly envelope: Envelope | undefined;
  /** How many values it was fitted to, and the range of all that it has seen. */
  private readonly fitted: number;
  private lowest: number;
  private highest: number;
  /** Absent in a series with a cycle, which explains its own rises and falls. */
  private readonly volatility: Volatility | undefined;
  /** The direction of the series' trend at the fit, and whether that trend had only just begun. */
  private readonly trend: number;
  private readonly unproven: boolean;

  /** `observed` is NaN in the series' gaps. `room` is how many values may be pushed. */
  constructor({ values, shifts }: Cleaned, observed: Float64Array, cycles: Cycles, horizon: number, room: number) {
    const { periods, cyclic, isTotal } = cycles;
    const candidates = isTotal ? totalCandidates(values, periods) : candidatesFor(values, cycles, horizon);
    const outcomes = values.map((value, t) => (Number.isNaN(observed[t]) ? NaN : value));
    this.volatility = cyclic || isTotal ? undefined : volatilityOf(values);
    this.trend = this.trendAt(values, values.length);
    const origins = originsFor(values.length, horizon, periods[0] ?? 0, cyclic);
    const isAlike = (origin: number): boolean => this.trendAt(values, origin) === this.trend;
    this.unproven = !isAlike(Math.max(1, values.length - PROVEN_TREND));
    const backtest = new Backtest(candidates, outcomes, horizon, origins, isAlike);
    const weights = backtest.weights();
    this.knots = backtest.segments.map(({ centre }) => centre);

    // The band allows for the shifts of level that were taken out.
    const shiftBetween = (origin: number, t: number): number => shifts[origin - 1] - shifts[t];
    const errors = backtest.segments.map((segment, at) => backtest.errorsIn(segment, weights[at], shiftBetween));
    this.band = new Band(backtest.segments, errors, guessWidth(values));

    const owners = candidates.flatMap((candidate) => Array<Candidate>(candidate.predictor.variants).fill(candidate));
    const used = [...new Set(owners.filter((_, member) => weights.some((row) => row[member])))];
    this.weights = weights.map((row) => row.filter((_, member) => used.includes(owners[member])));
    // The plain scale is kept in any case, for its latest value.
    const lookback = Math.max(
      Envelope.lookback(periods[0] ?? 0),
      ...TREND_SPANS.map((span) => span + 1),
      ...used.map(({ predictor }) => predictor.lookback),
    );
    const wholes = new Set([candidates[0], ...used].map(({ scale }) => scale));
    const tails = new Map([...wholes].map((whole) => [whole, whole.of(values.subarray(-lookback), room)]));
    this.scales = [...tails.values()];
    this.envelope = periods.length && !isTotal ? new Envelope(this.scales[0].track, periods[0]) : undefined;
    this.candidates = used.map(({ predictor, scale }) => ({ predictor, scale: tails.get(scale)! }));
    this.mean = new TrimmedMean(this.weights[0].length);
    this.fitted = values.length;
    ({ lowest: this.lowest, highest: this.highest } = rangeOf(values));
  }

  /** Whether a trend has started or stopped since the fit, or so shortly before the fit that the weights do not reflect it. */
  get outdated(): boolean {
    const { values, length } = this.scales[0].track;
    return this.unproven || this.trendAt(values, length) !== this.trend;
  }

  get latest(): number {
    const { track } = this.scales[0];
    return track.values[track.length - 1];
  }

  push(value: number): void {
    for (const scale of this.scales) scale.push(value);
    this.lowest = Math.min(this.lowest, value);
    this.highest = Math.max(this.highest, value);
  }

  /** Takes back the latest values, and gives them. */
  pop(count: number): Float64Array {
    for (const { track } of this.scales) track.length -= count;
    const { values, length } = this.scales[0].track;
    return values.slice(length, length + count);
  }

  predict(horizon: number): Prediction {
    const rows = rowsFor(this.weights[0].length, horizon);
    let first = 0;
    for (const { predictor, scale } of this.candidates) {
      scale.predict(predictor, scale.track.length, rows.slice(first, (first += predictor.variants)));
    }

    const { weights, mean, lowest, highest, band, knots } = this;
    const prediction: Prediction = { values: [], lower: [], upper: [] };
    for (let step = 0; step < horizon; step++) {
      const position = this.positionOf(step);
      const knot = Math.floor(position);
      const [from, to, share] = [weights[knot], weights[Math.ceil(position)], position - knot];
      for (let member = 0; member < from.length; member++) {
        mean.set(member, rows[member][step], from[member] + share * (to[member] - from[member]));
      }
      // The forecast may not move faster than twice the series' fastest pace.
      const reach = (highest - lowest) * (2 + (2 * step) / this.fitted);
      const middle = mean.value();
      const value = Number.isNaN(middle) ? this.latest : clamp(middle, lowest - reach, highest + reach);
      const widening = band.wideningBeyond(knots[knots.length - 1], step);
      prediction.values.push(value);
      prediction.lower.push(value - between(band.below, position) * widening);
      prediction.upper.push(value + between(band.above, position) * widening);
    }
    this.envelope?.limit(prediction, { min: lowest, max: highest });
    return prediction;
  }

  /** Whether earlier cycles had such a value at about this step ahead. */
  isUsual(value: number, step: number): boolean {
    return !this.volatility && this.envelope !== undefined && this.envelope.holds(value, step);
  }

  private trendAt(values: Float64Array, origin: number): number {
    return this.volatility ? trendAt(values, origin, this.volatility) : 0;
  }

  /** A step's place among the knots: 1.5 is halfway from the second to the third. */
  private positionOf(step: number): number {
    const { knots } = this;
    let next = 0;
    while (next < knots.length && knots[next] <= step) next++;
    return next === knots.length ? knots.length - 1 : next - (knots[next] - step) / (knots[next] - knots[next - 1]);
  }
}

/** Every ensemble writes its members' forecasts here, since a thousand series cannot each keep or allocate their own. */
let sharedRows: Float64Array[] = [];

function rowsFor(count: number, length: number): Float64Array[] {
  if (sharedRows[0]?.length !== length) sharedRows = [];
  while (sharedRows.length < count) sharedRows.push(new Float64Array(length));
  return sharedRows;
}

function between(atKnots: number[], position: number): number {
  const knot = Math.floor(position);
  return knot === position ? atKnots[knot] : atKnots[knot] + (position - knot) * (atKnots[knot + 1] - atKnots[knot]);
}

/**
 * The first candidate repeats the last value. Short means of logarithms are left out, because they are almost the plain
 * means.
 */
function candidatesFor(values: Float64Array, { periods, cyclic }: Cycles, horizon: number): Candidate[] {
  const { length } = values;
  return Scale.suiting(values).flatMap((scale) => {
    const { track, logarithmic } = scale;
    const predictors = [
      ...levelPredictors(length, horizon).slice(logarithmic ? 2 : 0),
      ...(logarithmic ? [] : trendPredictors(length)),
      // A regression is tried on the values that it was fitted to, so it would find a use for a cycle that is not there.
      ...autoregressions(track, cyclic ? periods : []),
      ...profilePredictors(track, periods),
    ];
    return predictors.filter(({ needs }) => needs <= length).map((predictor) => ({ predictor, scale }));
  });
}

function totalCandidates(values: Float64Array, periods: number[]): Candidate[] {
  const { length } = values;
  const scale = new Scale(undefined, values);
  const predictors = [...levelPredictors(1, 1), ...trendPredictors(length), ...risePredictors(length, periods)];
  return predictors.filter(({ needs }) => needs <= length).map((predictor) => ({ predictor, scale }));
}
