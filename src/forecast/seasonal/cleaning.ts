/** Takes outliers and level shifts out of a series, so that its shape is learned from what it usually does. */
import { mean, median, medianInPlace, quantile, rangeOf, sorted } from '../statistics';
import { periodOf } from './recurrence';

/** A departure that ends within this many samples is an outlier. One that lasts longer is a new level. */
export const MAX_OUTLIER_SAMPLES = 2;
/** With fewer values, nothing can be called a jump. */
const MIN_VALUES = 10;
/** A jump is this many times the 90th percentile of the surprises: five standard deviations, if they are normal. */
const JUMP_FACTOR = 3;
/** Jumps are a habit of the series from this many on. */
const HABITUAL_JUMPS = 3;
/** As a share of the cycle: what a person does each day, such as charging a phone, is on time within two hours. */
const HABIT_LATENESS = 1 / 12;
/** In samples: how long a new level must last in a series with no cycle, and how many values measure it. */
const LASTING = 24;
const LEVEL_WIDTH = 6;
const MIN_RAMP_SAMPLES = 4;

export interface Tolerance {
  /** A value that misses its forecast by more is an outlier, or the first of a new level. */
  jump: number;
  /** A jump that lasts moves the whole series to a new level. Otherwise it is part of the series' shape. */
  mayShift: boolean;
  /** Most of this series' jumps have been to a new level, so the next is believed at once. */
  jumpsLast: boolean;
}

export interface Cleaned {
  /** Without outliers, and with each earlier level moved to the latest. */
  values: Float64Array;
  /** What was added to each value to move its level. */
  shifts: Float64Array;
  tolerance: Tolerance;
}

/** `values` has no gaps; `observed` is the same with NaN where a gap was filled. `possiblePeriods` include those that have not shown yet. */
export function clean(
  values: Float64Array,
  observed: Float64Array,
  periods: number[],
  possiblePeriods: number[],
): Cleaned {
  const cleaned = values.slice();
  const shifts = new Float64Array(values.length);
  const { surprises, period } = leastSurprises(values, periods);
  const measured = surprises.filter((_, t) => !Number.isNaN(observed[t] + observed[t - 1]));
  const sizes = measured.map(Math.abs).sort();
  if (sizes.length < MIN_VALUES) return asGiven(values);

  const { lowest, highest } = rangeOf(values);
  const rounding = 1e-9 * Math.max(highest, -lowest);
  // Percentiles of a few values are too low as often as not.
  const caution = 1 + MIN_VALUES / sizes.length;
  const jump = Math.max(JUMP_FACTOR * caution * quantile(sizes, 0.9), rounding);

  const outliers = removeOutliers(cleaned, surprises, jump);
  const jumps = [...surprises.subarray(0, startOfRamp(surprises, jump)).keys()].filter(
    (t) => Math.abs(surprises[t]) > jump,
  );
  const isHabit = jumps.length >= HABITUAL_JUMPS;
  const starts = jumps.filter((t, at) => t - 1 !== jumps[at - 1]);
  const isScheduled = possiblePeriods.includes(periodOf(starts, possiblePeriods, HABIT_LATENESS) ?? NaN);
  // Frequent jumps are part of a series' shape, unless they all go one way at no fixed time, as a tank's refills do.
  const areRefills = !period && jumps.every((t) => surprises[t] * surprises[jumps[0]] > 0);
  const mayShift = !isScheduled && (!isHabit || areRefills);
  const lasting = period
    ? cyclicShifts(cleaned, surprises, mayShift ? jumps : [], period)
    : plainShifts(surprises, jumps);
  const jumpsLast = !period && lasting.size > outliers;
  // A switch's jumps last and go both ways. Each is believed at once, and is no shift.
  if (!mayShift)
    return { values: cleaned, shifts, tolerance: { jump: jumpsLast ? Infinity : jump, mayShift, jumpsLast } };

  for (const [t, size] of lasting) shifts[t - 1] = size;
  for (let t = values.length - 2; t >= 0; t--) cleaned[t] += shifts[t] += shifts[t + 1];

  return { values: cleaned, shifts, tolerance: { jump, mayShift, jumpsLast } };
}

/** A series in which every value is believed. */
export function asGiven(values: Float64Array): Cleaned {
  return {
    values,
    shifts: new Float64Array(values.length),
    tolerance: { jump: Infinity, mayShift: false, jumpsLast: false },
  };
}

/** The surprises under the cycle that explains the series' changes best. */
function leastSurprises(values: Float64Array, periods: number[]): { surprises: Float64Array; period: number } {
  const changes = values.map((value, t) => (t ? value - values[t - 1] : 0));
  const usable = periods.filter((period) => values.length >= 3 * period);
  if (!usable.length) {
    const usual = median(changes.subarray(1));
    return { surprises: changes.map((change, t) => (t ? change - usual : 0)), period: periods[0] ?? 0 };
  }
  const options = usable.map((period) => ({ period, surprises: cyclicSurprises(changes, period) }));
  const size = ({ surprises }: { surprises: Float64Array }): number => mean(surprises.map(Math.abs));
  return options.reduce((best, option) => (size(option) < size(best) ? option : best));
}

/** Each change less the median change at that phase of the nearest other cycles. */
function cyclicSurprises(changes: Float64Array, period: number): Float64Array {
  const lags = [-1, 1, -2, 2, -3, 3, -4, 4, -5, 5].map((cycles) => Math.round(cycles * period));
  const others = new Float64Array(5);
  return changes.map((change, t) => {
    let count = 0;
    for (let at = 0; at < lags.length && count < others.length; at++) {
      if (t + lags[at] > 0 && t + lags[at] < changes.length) others[count++] = changes[t + lags[at]];
    }
    // Of two others, one may be the outlier; the value's own change breaks the tie.
    if (count === 2) others[count++] = change;
    return t && count ? change - medianInPlace(others, count) : 0;
  });
}

/** Bridges each jump that is undone at once, in both arrays, and counts them. */
function removeOutliers(values: Float64Array, surprises: Float64Array, jump: number): number {
  let count = 0;
  for (let start = 1; start < values.length; start++) {
    const height = Math.abs(surprises[start]);
    if (height <= jump) continue;
    let left = surprises[start];
    let end = start;
    while (Math.abs(left) > height / 2 && end < Math.min(start + MAX_OUTLIER_SAMPLES, values.length - 1)) {
      left += surprises[++end];
    }
    if (Math.abs(left) > height / 2) continue;

    const even = left / (end - start + 1);
    for (let t = start, excess = 0; t < end; t++) values[t] -= excess += surprises[t] - even;
    surprises.fill(even, start, end + 1);
    count++;
  }
  return count;
}

/** Where a steep rise or fall began that is still going on, and so is no shift of level; else the series' length. */
function startOfRamp(surprises: Float64Array, jump: number): number {
  const direction = Math.sign(surprises[surprises.length - 1]);
  const start = 1 + surprises.findLastIndex((surprise) => direction * surprise <= jump / 4);
  return surprises.length - start >= MIN_RAMP_SAMPLES ? start : surprises.length;
}

/** By position, the size of each jump that did not fade before the next one, in a series with no cycle. */
function plainShifts(surprises: Float64Array, jumps: number[]): Map<number, number> {
  let total = 0;
  const levels = surprises.map((surprise) => (total += surprise));
  const shifts = new Map<number, number>();
  for (const [index, t] of jumps.entries()) {
    const next = jumps[index + 1] ?? levels.length;
    const before = mean(levels.subarray(Math.max(jumps[index - 1] ?? 0, t - LEVEL_WIDTH), t));
    const size = mean(levels.subarray(t, Math.min(next, t + LEVEL_WIDTH))) - before;
    const end = Math.min(next, t + LASTING);
    const kept = mean(levels.subarray(Math.max(t, end - LEVEL_WIDTH), end)) - before;
    if (kept / surprises[t] > 0.6) shifts.set(t, size);
  }
  // Where most jumps fade, the few that seem to last are chance.
  return shifts.size >= 0.75 * jumps.length ? shifts : new Map<number, number>();
}

/** The same in a series with a cycle. */
function cyclicShifts(
  values: Float64Array,
  surprises: Float64Array,
  jumps: number[],
  period: number,
): Map<number, number> {
  const shifts = new Map<number, number>();
  const lag = Math.round(period);
  for (const t of jumps.filter((t) => t > lag)) {
    const from = Math.max(lag, t - 8 * lag);
    const rises = sorted(values.subarray(from, t).map((value, at) => value - values[from + at - lag]));
    // Where one cycle often lies this far from the next, the jump is part of the weather.
    if (Math.abs(surprises[t]) < 2 * (quantile(rises, 0.9) - quantile(rises, 0.1))) continue;

    const unshifted = (at: number): number =>
      values[t - lag + (at % lag)] + quantile(rises, 0.5) * (1 + Math.floor(at / lag));
    const kept = sorted(values.subarray(t, t + 2 * lag).map((value, at) => (value - unshifted(at)) / surprises[t]));
    if (quantile(kept, 0.1) > 0.5 && quantile(kept, 0.9) < 1.5) shifts.set(t, quantile(kept, 0.5) * surprises[t]);
  }
  return shifts;
}
