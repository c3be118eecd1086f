/** Finds a series' cycles: takes the one that repeats best, subtracts it, and looks again in what is left. */
import { quantile, sorted } from '../statistics';
import { autocorrelation } from './autocorrelation';
import { mismatchAt, repetitionOf, type Repetition } from './repetition';
import { Track } from './track';

/** In samples: a week of minutes, with room for a clock that runs a little fast. */
export const MAX_PERIOD = 10_400;
/** A shorter period must be a whole number. Otherwise too few samples fall on each phase, and a multiple of it is used. */
const MIN_FRACTIONAL_PERIOD = 8;
const MAX_CYCLES = 3;
/** A period is looked for only in a series this many times as long. */
const MIN_REPEATS = 1.75;
/** The series is searched at several resolutions. Each averages this many times more values than the previous one. */
const COARSENING = 4;
const PEAKS_TRIED = 3;
/** A day of hours, and of 30, 15, 10, 5 and 1 minutes. */
export const FAMILIAR_DAYS = [24, 48, 96, 144, 288, 1440];
/** Those days, their weeks, and an hour of minutes, of 10 s and of 1 s. */
const FAMILIAR_PERIODS = FAMILIAR_DAYS.flatMap((day) => [day, 7 * day]).concat(60, 360, 3600);
/** A round period within `distance` replaces an estimate, unless its mismatch is larger by the factor `mismatch`. */
const ROUNDING = { distance: 0.03, mismatch: 1.25 };
/** If a cycle is up to this many times as long as another, the shorter one is its harmonic, as 12 hours is of 24 hours. */
const HIGHEST_HARMONIC = 4;
/** A period this near to a known one, as a share of it, is only that cycle growing or fading. */
const SIDEBAND = 0.15;
/** The highest multiple of its period at which a cycle may be found first. */
const MAX_PARTS = 24;
/** A new period must leave less than this share of the old one's mismatch. */
const CHANGED_MISMATCH = 0.1;
/** A further cycle must have this share of the variance of the first. Less is left by rounding a fractional period. */
const MIN_SHARE = 0.01;
/**
 * A cycle that grows, fades or drifts leaves a remainder with a weak correlation at many lags. So a further cycle must
 * correlate this well, unless it is a day or a week.
 */
const MIN_FURTHER_CORRELATION = 0.6;
/**
 * The largest ratio of the mismatch after a whole cycle to that after a part of it. At 1, a real room sometimes lost its
 * cycle.
 */
const MAX_DRIFT_RATIO = 1.5;

/** The periods in samples, shortest first, not always whole. `expected` are tried in any case, such as a day's. */
export function findCycles(values: Float64Array, expected: number[]): number[] {
  const limited = withoutExtremes(values);
  let periods = cyclesIn(limited, expected);
  // The extremes may be the cycle, as when a job runs once an hour.
  if (!periods.length && limited.some((value, t) => value !== values[t])) periods = cyclesIn(values, expected);
  const changed = periods.length && changedPeriod(values, periods[0]);
  if (changed) return [changed];
  const track = new Track(values);
  return periods.some((period) => outweighsDrift(track, period)) ? periods : [];
}

/**
 * Whether the cycle is stronger than the series' random drift. Air pressure has a weak daily cycle, but the weather moves
 * it much further. So it must not be forecast to return to yesterday's level.
 */
function outweighsDrift(track: Track, period: number): boolean {
  const mismatch = (lag: number): number => mismatchAt(track, Math.round(lag), Math.ceil(period / 24));
  return mismatch(period) < MAX_DRIFT_RATIO * Math.max(mismatch(period / 2), mismatch(period / 4));
}

function cyclesIn(whole: Float64Array, expected: number[]): number[] {
  let periods: number[] = [];
  let rest = whole;
  let firstVariance = 0;
  for (let round = 0; round <= MAX_CYCLES && periods.length < MAX_CYCLES; round++) {
    const period = strongestCycle(new Track(rest), expected, periods);
    if (!period) break;
    const parts = periods.filter((other) => divides(other, period));
    const harmonics = parts.filter(
      (other) => Math.round(period / other) <= HIGHEST_HARMONIC && !expected.includes(other),
    );
    // A fractional period is whole again after some cycles, which looks like a longer cycle.
    if (!harmonics.length && parts.some((other) => other % 1) && !expected.includes(period)) break;
    const { remainder, variance } = withoutCycle(rest, period);
    if (variance <= MIN_SHARE * firstVariance) break;
    firstVariance ||= variance;

    if (harmonics.length) {
      // The true cycle disturbed the measurement of its harmonic, so the cycle is measured again on the whole series.
      const exact = refine(new Track(whole), period, [...expected, ...FAMILIAR_PERIODS], []);
      periods = [...periods.filter((other) => !harmonics.includes(other)), exact];
      rest = periods.reduce((left, other) => withoutCycle(left, other).remainder, whole);
    } else {
      periods.push(period);
      rest = remainder;
    }
  }
  return periods.sort((a, b) => a - b);
}

/** Returns the period of the last two cycles, if it clearly differs from `period`. A compressor under a new load does this. */
function changedPeriod(values: Float64Array, period: number): number | undefined {
  const [usual, width] = [Math.round(period), Math.ceil(period / 24)];
  if (values.length < 4 * period || period < MIN_FRACTIONAL_PERIOD) return undefined;
  const track = new Track(values.subarray(-Math.round(2.6 * usual)));
  const mismatch = (lag: number): number => mismatchAt(track, lag, width);
  let [best, lowest] = [usual, CHANGED_MISMATCH * mismatch(usual)];
  for (let lag = Math.round(period * 0.75); lag <= period * 1.25; lag += Math.ceil(width / 4)) {
    const own = mismatch(lag);
    if (own < lowest && Math.abs(lag - period) > 0.75) [best, lowest] = [lag, own];
  }
  // A flat stretch matches itself at any lag.
  return best !== usual && lowest < CHANGED_MISMATCH * mismatch(best >> 1) ? best : undefined;
}

function divides(short: number, long: number): boolean {
  const times = Math.round(long / short);
  return times >= 1 && Math.abs(long / times - short) <= 0.01 * short;
}

function strongestCycle(track: Track, expected: number[], known: number[]): number | undefined {
  const longest = Math.min(MAX_PERIOD, track.length / MIN_REPEATS);
  const isNew = (period: number): boolean =>
    period >= (period % 1 ? MIN_FRACTIONAL_PERIOD : 2) &&
    period <= longest &&
    !known.some((other) => divides(period, other) || Math.abs(period / other - 1) < SIDEBAND);
  const weeks = known.map((period) => 7 * period);
  const refined = (guess: number): number => refine(track, guess, [...expected, ...weeks, ...FAMILIAR_PERIODS], known);

  const likely = expected.length ? expected : [...FAMILIAR_DAYS, ...weeks];
  const rough = [...peakLags(track, longest), ...(expected.length ? [] : FAMILIAR_DAYS)];
  const guesses = new Set([...rough.filter(isNew).map(refined), ...expected, ...weeks]);
  const isCredible = ({ period, correlation }: Repetition): boolean =>
    !known.length || [...expected, ...weeks].includes(period) || correlation >= MIN_FURTHER_CORRELATION;
  const repetitions = [...guesses]
    .filter(isNew)
    .map((period) => repetitionOf(track, period, likely.includes(period)))
    .filter(isCredible);
  const [best] = repetitions.sort((one, other) => strengthOf(other) - strengthOf(one));
  if (!best?.score) return undefined;

  const isNearly = (other: Repetition): boolean => strengthOf(other) > 0.6 * strengthOf(best);
  const day = repetitions.find((other) => other.period === (expected[0] ?? FAMILIAR_DAYS[0]) && isNearly(other));
  const shortest = fundamentalOf(track, (day ?? best).period, isNew);
  const period = guesses.has(shortest) ? shortest : refined(shortest);
  // Beside a day, a cycle of three and a half days is the week's harmonic.
  const week = weeks.find((week) => isNew(week) && divides(period, week) && period > week / 7);
  return week ?? (isNew(period) ? period : undefined);
}

/** Every multiple of a period repeats as well as the period does. Gives the shortest part that matches about as well. */
function fundamentalOf(track: Track, period: number, isAllowed: (period: number) => boolean): number {
  for (let parts = Math.min(MAX_PARTS, Math.floor(period / 2)); parts > 1; parts--) {
    const part = period / parts;
    if (!isAllowed(part)) continue;
    const mismatch = (lag: number): number => mismatchAt(track, Math.round(lag), Math.ceil(part / 24));
    const [whole, inPhase, outOfPhase] = [period, part, part / 2].map(mismatch);
    if (inPhase - whole < (outOfPhase - whole) / 2 && inPhase < outOfPhase && repetitionOf(track, part, true).score) {
      return part;
    }
  }
  return period;
}

function strengthOf({ score, correlation }: Repetition): number {
  return score * correlation;
}

/** The lags at which the series' changes correlate most, at each degree of coarseness. */
function peakLags(track: Track, longest: number): number[] {
  const lags: number[] = [];
  for (let width = 1, shortest = 2; width * shortest <= longest; width *= COARSENING, shortest = 5) {
    const changes = new Float64Array(Math.floor(track.length / width) - 1).map((_, at) => {
      const edge = (at + 1) * width;
      return track.mean(edge, edge + width) - track.mean(edge - width, edge);
    });
    const correlations = autocorrelation(changes, Math.floor(longest / width) + 1);
    // Below two standard errors a peak is noise.
    const floor = 2 / Math.sqrt(changes.length);
    const peaks: number[] = [];
    for (let lag = shortest; lag < correlations.length - 1; lag++) {
      const height = correlations[lag];
      if (height > floor && height > correlations[lag - 1] && height >= correlations[lag + 1]) peaks.push(lag);
    }
    peaks.sort((a, b) => correlations[b] - correlations[a]);
    lags.push(...peaks.slice(0, PEAKS_TRIED).map((lag) => lag * width));
  }
  return lags;
}

/**
 * Finds the best lag near one period, and then near larger multiples of it. An error of one sample in 16 periods is 1/16
 * in each.
 */
function refine(track: Track, guess: number, round: number[], known: number[]): number {
  const width = Math.ceil(guess / 24);
  const maxRepeats = Math.max(1, Math.floor(track.length / 2 / guess));
  let period = guess;
  let repeats = 1;
  for (let reach = guess / 12; ; reach = guess / 24) {
    period = bestLag(track, Math.round(period * repeats), reach, width) / repeats;
    if (repeats === maxRepeats) break;
    repeats = Math.min(maxRepeats, repeats * 4);
  }

  const mismatch = (other: number): number => mismatchAt(track, Math.round(other * repeats), width);
  const tolerated = ROUNDING.mismatch * mismatch(period);
  const multiples = known.map((other) => other * Math.round(period / other));
  const fits = (other: number): boolean =>
    Math.abs(other - period) <= ROUNDING.distance * period && mismatch(other) <= tolerated;
  return [...round, ...multiples, Math.round(period)].find(fits) ?? period;
}

/** Descends from `start` in steps that halve. */
function bestLag(track: Track, start: number, firstStep: number, width: number): number {
  let best = start;
  let lowest = mismatchAt(track, start, width);
  for (let step = 2 ** Math.ceil(Math.log2(Math.max(1, firstStep))); step >= 1; step /= 2) {
    for (const lag of [best - step, best + step]) {
      const mismatch = lag < 2 ? Infinity : mismatchAt(track, lag, width);
      if (mismatch < lowest) [best, lowest] = [lag, mismatch];
    }
  }
  return best;
}

/** Subtracts the mean deviation from the trend at each phase, and gives the variance of what was subtracted. */
function withoutCycle(values: Float64Array, period: number): { remainder: Float64Array; variance: number } {
  const track = new Track(values);
  const length = Math.round(period);
  const phaseOf = (t: number): number => Math.round(((t % period) * length) / period) % length;
  const totals = new Float64Array(length);
  const counts = new Float64Array(length);
  for (let t = length >> 1, from = 0; from + length <= values.length; t++, from++) {
    totals[phaseOf(t)] += values[t] - track.mean(from, from + length);
    counts[phaseOf(t)]++;
  }
  const profile = totals.map((total, phase) => total / (counts[phase] || 1));
  const centre = profile.reduce((sum, value) => sum + value) / length;
  return {
    remainder: values.map((value, t) => value - profile[phaseOf(t)]),
    variance: profile.reduce((sum, value) => sum + (value - centre) ** 2, 0) / length,
  };
}

/** Limits rare values that lie further from the other values than those are spread, because they would hide every cycle. */
function withoutExtremes(values: Float64Array): Float64Array {
  const ascending = sorted(values);
  const [low, high] = [quantile(ascending, 0.02), quantile(ascending, 0.98)];
  const width = high - low;
  return width ? values.map((value) => Math.min(high + width, Math.max(low - width, value))) : values;
}
