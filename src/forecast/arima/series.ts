/** The recent values of one series, evenly spaced as ARIMA assumes. Plain data, so that it can be saved as it is. */
import * as v from 'valibot';
import type { Observation, SampleColumns } from '../../messages/series';
import type { Regressor } from '../../messages/regressors';
import { finite } from '../../schemas';
import { fillGaps } from '../gaps';
import { Grid, isRegular, missedIn, toSlots } from '../grid';
import { lowerMedian } from '../statistics';

const INTERVALS_KEPT = 9;

const count = v.pipe(v.number(), v.safeInteger(), v.minValue(0));
/** One test for the whole array is twenty times as fast as a schema for each value. */
const numbers = v.custom<number[]>(
  (input) => Array.isArray(input) && input.every(Number.isFinite),
  'numbers are missing',
);

export const seriesSchema = v.pipe(
  v.object({
    /** Only ever appended to, or replaced by a new array: a `Window` on it stays valid without a copy. */
    values: numbers,
    /** How many samples it has had since it started. Values that fill a gap between samples do not count. */
    samples: count,
    /** The time of the last sample, and the last few intervals between samples, in milliseconds. */
    time: v.optional(finite),
    intervals: numbers,
    /** How many values are missing at the end of the past that it was given. The next sample fills them. */
    gap: v.optional(count),
    /** Each has a value for each of `values`, and is appended to or replaced as `values` is. */
    regressors: v.optional(v.array(v.object({ name: v.string(), values: numbers }))),
  }),
  v.check(({ values, samples }) => values.length > 0 || samples === 0, 'a series has lost its values'),
  v.check(
    ({ values, regressors = [] }) => regressors.every((regressor) => regressor.values.length === values.length),
    'a regressor has lost values',
  ),
);

export type ArimaSeries = v.InferOutput<typeof seriesSchema>;

export interface FitWindow {
  source: number[];
  from: number;
  to: number;
  /** How many steps after its end the forecast begins. */
  gap: number;
  /** Each `source` runs beside the series' own. `coming` begins with the step after the window, and is NaN where unknown. */
  regressors: { name: string; source: number[]; coming: number[] }[];
}

export function emptySeries(): ArimaSeries {
  return { values: [], samples: 0, intervals: [] };
}

/** Converts a series whose times are in seconds. */
export function toMilliseconds(series: ArimaSeries): void {
  series.time &&= 1000 * series.time;
  series.intervals = series.intervals.map((interval) => 1000 * interval);
}

/** Replaces the series with `past`. Its gaps are filled, in the shape of the season if there is one. */
export function seed(
  series: ArimaSeries,
  past: SampleColumns,
  limit: number,
  period?: number,
  regressors: Regressor[] = [],
): void {
  const { times } = past;
  const slotsOf = (values: Float64Array): Float64Array =>
    toSlots(new Grid(times), { times, values }, { stampedUntil: Infinity, maxSlots: limit + times.length });
  const grid = new Grid(times);
  const slots = slotsOf(past.values);
  const isKnown = (value: number): boolean => !Number.isNaN(value);
  const [start, end] = [slots.findIndex(isKnown), slots.findLastIndex(isKnown) + 1];
  const values = fillGaps(slots.subarray(start, end), period);
  series.values = Array.from(values.subarray(-limit));
  series.regressors = regressors.map(({ name, past }) => {
    // A regressor that has no value in these slots counts as a constant.
    const filled = fillGaps(slotsOf(past)).map((value) => value || 0);
    return { name, values: Array.from(filled.subarray(start, end).subarray(-limit)) };
  });
  series.samples = values.length;
  series.gap = slots.length - end;
  series.time = grid.interval ? past.times.at(-1) : undefined;
  if (grid.interval) series.intervals = Array<number>(INTERVALS_KEPT).fill(grid.interval);
}

/**
 * Appends a sample. When its own timestamp shows that a regular series has missed some, they are filled in on a straight
 * line, which keeps the slope and the season's phase. A gap longer than the series starts it again, and so does a
 * regressor that the series did not have. A regressor that the sample lacks keeps its last value.
 */
export function record(
  series: ArimaSeries,
  { value, time, stamped }: Observation,
  limit: number,
  regressors: Regressor[] = [],
): void {
  const wait = time - (series.time ?? time);
  const interval = intervalOf(series) ?? 0;
  const missed = (series.gap ?? 0) + (stamped && isRegular(series.intervals, interval) ? missedIn(wait, interval) : 0);
  const known = regressors.filter(({ coming }) => Number.isFinite(coming[0]));
  const isNew = known.some(({ name }) => !series.regressors?.some((own) => own.name === name));
  if (isNew || missed > Math.min(series.values.length, limit)) {
    Object.assign(series, { values: [], samples: 0, regressors: known.map(({ name }) => ({ name, values: [] })) });
  }

  series.values = appended(series.values, value, missed, limit);
  for (const own of series.regressors ?? []) {
    const present = known.find(({ name }) => name === own.name)?.coming[0] ?? own.values.at(-1) ?? 0;
    own.values = appended(own.values, present, missed, limit);
  }
  const { intervals } = series;
  if (wait > 0 && intervals.push(wait) > INTERVALS_KEPT) intervals.shift();
  series.time = time;
  series.gap = 0;
  series.samples++;
}

function appended(values: number[], value: number, missed: number, limit: number): number[] {
  const last = values.at(-1);
  for (let i = 1; last !== undefined && i <= missed; i++) values.push(last + ((value - last) * i) / (missed + 1));
  return values.push(value) >= 2 * limit ? values.slice(-limit) : values;
}

/** The median interval between samples in milliseconds, once there has been one. */
export function intervalOf({ intervals }: ArimaSeries): number | undefined {
  return lowerMedian(intervals);
}

/** `comingOf` gives a regressor's values for the steps after the series' end. */
export function windowOn(series: ArimaSeries, limit: number, comingOf: (name: string) => number[]): FitWindow {
  const { values, gap = 0, regressors = [] } = series;
  return {
    source: values,
    from: Math.max(0, values.length - limit),
    to: values.length,
    gap,
    regressors: regressors.map(({ name, values }) => ({ name, source: values, coming: comingOf(name) })),
  };
}
