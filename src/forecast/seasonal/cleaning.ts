/** Takes outliers and level shifts out of a series, so that its shape is learned from what it usually does. */
import { mean, median, quantile, rangeOf, sorted } from '../statistics';
import { periodOf } from './recurrence';

/** A departure that ends within this many samples is an outlier. One that lasts longer is a new level. */
export const MAX_OUTLIER_SAMPLES = 2;
/** With fewer values, nothing can be called a jump. */
const MIN_VALUES = 10;
/** A jump is this many times the 90th percentile of the residuals. For normal noise, that is five standard deviations. */
const JUMP_FACTOR = 3;
/** With this many jumps, jumps are normal for the series. */
const FREQUENT_JUMPS = 3;
/** As a share of the cycle: what a person does each day, such as charging a phone, is on time within two hours. */
const SCHEDULE_TOLERANCE = 1 / 12;
/** In samples: how long a new level must last in a series with no cycle, and how many values measure it. */
const LASTING = 24;
const LEVEL_WIDTH = 6;
const MIN_RAMP_SAMPLES = 4;

export interface Tolerance {
  /** A value that misses its forecast by more is an outlier, or the first of a new level. */
  jump: number;
  /** A jump that lasts moves the whole series to a new level. Otherwise it is part of the series' shape. */
  mayShift: boolean;
  /** Most of this series' jumps have led to a new level, so the next jump is accepted at once. */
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
  const { residuals, period } = smallestResiduals(values, periods);
  const measured = residuals.filter((_, t) => !Number.isNaN(observed[t] + observed[t - 1]));
  const sizes = measured.map(Math.abs).sort();
  if (sizes.length < MIN_VALUES) return asGiven(values);

  const { lowest, highest } = rangeOf(values);
  const rounding = 1e-9 * Math.max(highest, -lowest);
  // The percentile of a few values is often too low.
  const caution = 1 + MIN_VALUES / sizes.length;
  const jump = Math.max(JUMP_FACTOR * caution * quantile(sizes, 0.9), rounding);

  const outliers = removeOutliers(cleaned, residuals, jump);
  const jumps = [...residuals.subarray(0, startOfRamp(residuals, jump)).keys()].filter(
    (t) => Math.abs(residuals[t]) > jump,
  );
  const areFrequent = jumps.length >= FREQUENT_JUMPS;
  const starts = jumps.filter((t, at) => t - 1 !== jumps[at - 1]);
  const isScheduled = possiblePeriods.includes(periodOf(starts, possiblePeriods, SCHEDULE_TOLERANCE) ?? NaN);
  // Frequent jumps are part of a series' shape, unless they all go one way at no fixed time, as a tank's refills do.
  const areRefills = !period && jumps.every((t) => residuals[t] * residuals[jumps[0]] > 0);
  const mayShift = !isScheduled && (!areFrequent || areRefills);
  const lasting = period
    ? cyclicShifts(cleaned, residuals, mayShift ? jumps : [], period)
    : plainShifts(residuals, jumps);
  const jumpsLast = !period && lasting.size > outliers;
  // A switch's jumps last and go both ways. Each is accepted at once, and does not shift the earlier values.
  if (!mayShift)
    return { values: cleaned, shifts, tolerance: { jump: jumpsLast ? Infinity : jump, mayShift, jumpsLast } };

  for (const [t, size] of lasting) shifts[t - 1] = size;
  for (let t = values.length - 2; t >= 0; t--) cleaned[t] += shifts[t] += shifts[t + 1];

  return { values: cleaned, shifts, tolerance: { jump, mayShift, jumpsLast } };
}

/** Leaves the series as it is, and accepts every later value. */
export function asGiven(values: Float64Array): Cleaned {
  return {
    values,
    shifts: new Float64Array(values.length),
    tolerance: { jump: Infinity, mayShift: false, jumpsLast: false },
  };
}

/** The residuals of the series' changes, for the cycle that explains those changes best. */
function smallestResiduals(values: Float64Array, periods: number[]): { residuals: Float64Array; period: number } {
  const changes = values.map((value, t) => (t ? value - values[t - 1] : 0));
  const usable = periods.filter((period) => values.length >= 3 * period);
  if (!usable.length) {
    const usual = median(changes.subarray(1));
    return { residuals: changes.map((change, t) => (t ? change - usual : 0)), period: periods[0] ?? 0 };
  }
  const options = usable.map((period) => ({ period, residuals: cyclicResiduals(changes, period) }));
  const size = ({ residuals }: { residuals: Float64Array }): number => mean(residuals.map(Math.abs));
  return options.reduce((best, option) => (size(option) < size(best) ? option : best));
}

/** Each change less the median change at that phase of the nearest other cycles. */
function cyclicResiduals(changes: Float64Array, period: number): Float64Array {
  const lags = [-1, 1, -2, 2, -3, 3, -4, 4, -5, 5].map((cycles) => Math.round(cycles * period));
  const others = new Float64Array(5);
  return changes.map((change, t) => {
    let count = 0;
    for (let at = 0; at < lags.length && count < others.length; at++) {
      if (t + lags[at] > 0 && t + lags[at] < changes.length) others[count++] = changes[t + lags[at]];
    }
    // If there are only two other cycles, one may be the outlier. The value's own change then decides.
    if (count === 2) others[count++] = change;
    return t && count ? change - median(others, count) : 0;
  });
}

/** Replaces each jump that is undone at once with a straight line, in both arrays. Returns the number of such jumps. */
function removeOutliers(values: Float64Array, residuals: Float64Array, jump: number): number {
  let count = 0;
  for (let start = 1; start < values.length; start++) {
    const height = Math.abs(residuals[start]);
    if (height <= jump) continue;
    let left = residuals[start];
    let end = start;
    while (Math.abs(left) > height / 2 && end < Math.min(start + MAX_OUTLIER_SAMPLES, values.length - 1)) {
      left += residuals[++end];
    }
    if (Math.abs(left) > height / 2) continue;

    const even = left / (end - start + 1);
    for (let t = start, excess = 0; t < end; t++) values[t] -= excess += residuals[t] - even;
    residuals.fill(even, start, end + 1);
    count++;
  }
  return count;
}

/** The start of a steep trend that is still going on, or else the series' length. Such a trend is not a shift of level. */
function startOfRamp(residuals: Float64Array, jump: number): number {
  const direction = Math.sign(residuals[residuals.length - 1]);
  const start = 1 + residuals.findLastIndex((residual) => direction * residual <= jump / 4);
  return residuals.length - start >= MIN_RAMP_SAMPLES ? start : residuals.length;
}

/** By position, the size of each jump that did not fade before the next one, in a series with no cycle. */
function plainShifts(residuals: Float64Array, jumps: number[]): Map<number, number> {
  let total = 0;
  const levels = residuals.map((residual) => (total += residual));
  const shifts = new Map<number, number>();
  for (const [index, t] of jumps.entries()) {
    const next = jumps[index + 1] ?? levels.length;
    const before = mean(levels.subarray(Math.max(jumps[index - 1] ?? 0, t - LEVEL_WIDTH), t));
    const size = mean(levels.subarray(t, Math.min(next, t + LEVEL_WIDTH))) - before;
    const end = Math.min(next, t + LASTING);
    const kept = mean(levels.subarray(Math.max(t, end - LEVEL_WIDTH), end)) - before;
    if (kept / residuals[t] > 0.6) shifts.set(t, size);
  }
  // Where most jumps fade, the few that seem to last are chance.
  return shifts.size >= 0.75 * jumps.length ? shifts : new Map<number, number>();
}

/** The same as `plainShifts`, for a series with a cycle. */
function cyclicShifts(
  values: Float64Array,
  residuals: Float64Array,
  jumps: number[],
  period: number,
): Map<number, number> {
  const shifts = new Map<number, number>();
  const lag = Math.round(period);
  for (const t of jumps.filter((t) => t > lag)) {
    const from = Math.max(lag, t - 8 * lag);
    const rises = sorted(values.subarray(from, t).map((value, at) => value - values[from + at - lag]));
    // If cycles often differ by this much, the jump is normal variation.
    if (Math.abs(residuals[t]) < 2 * (quantile(rises, 0.9) - quantile(rises, 0.1))) continue;

    const unshifted = (at: number): number =>
      values[t - lag + (at % lag)] + quantile(rises, 0.5) * (1 + Math.floor(at / lag));
    const kept = sorted(values.subarray(t, t + 2 * lag).map((value, at) => (value - unshifted(at)) / residuals[t]));
    if (quantile(kept, 0.1) > 0.5 && quantile(kept, 0.9) < 1.5) shifts.set(t, quantile(kept, 0.5) * residuals[t]);
  }
  return shifts;
}
