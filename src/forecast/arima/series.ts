/** The recent values of one series, evenly spaced as ARIMA assumes. Plain data, so that it can be saved as it is. */
import * as v from 'valibot';
import type { Observation, SampleColumns } from '../../messages/series';
import { fillGaps } from '../gaps';
import { Grid, isRegular, missedIn, toSlots } from '../grid';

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
    time: v.optional(v.pipe(v.number(), v.finite())),
    intervals: numbers,
    /** How many values are missing at the end of the past that it was given. The next sample fills them. */
    gap: v.optional(count),
  }),
  v.check(({ values, samples }) => values.length > 0 || samples === 0, 'a series has lost its values'),
);

export type ArimaSeries = v.InferOutput<typeof seriesSchema>;

export interface FitWindow {
  source: number[];
  from: number;
  to: number;
  /** How many steps after its end the forecast begins. */
  gap: number;
}

export function emptySeries(): ArimaSeries {
  return { values: [], samples: 0, intervals: [] };
}

/** Puts `past` in the place of the series so far. Its gaps are filled, in the shape of the season if there is one. */
export function seed(series: ArimaSeries, past: SampleColumns, limit: number, period?: number): void {
  const grid = new Grid(past.times);
  const slots = toSlots(grid, past, { stampedUntil: Infinity, mostSlots: limit + past.values.length });
  const isKnown = (value: number): boolean => !Number.isNaN(value);
  const end = slots.findLastIndex(isKnown) + 1;
  const values = fillGaps(slots.subarray(slots.findIndex(isKnown), end), period);
  series.values = Array.from(values.subarray(-limit));
  series.samples = values.length;
  series.gap = slots.length - end;
  series.time = grid.interval ? past.times.at(-1) : undefined;
  if (grid.interval) series.intervals = Array<number>(INTERVALS_KEPT).fill(grid.interval);
}

/**
 * Appends a sample. When its own timestamp shows that a regular series has missed some, they are filled in on a straight
 * line, which keeps the slope and the season's phase. A gap longer than the series starts it again.
 */
export function record(series: ArimaSeries, { value, time, stamped }: Observation, limit: number): void {
  const wait = time - (series.time ?? time);
  const interval = intervalOf(series) ?? 0;
  const missed = (series.gap ?? 0) + (stamped && isRegular(series.intervals, interval) ? missedIn(wait, interval) : 0);
  if (missed > Math.min(series.values.length, limit)) Object.assign(series, { values: [], samples: 0 });

  const { values, intervals } = series;
  const last = values.at(-1);
  for (let i = 1; last !== undefined && i <= missed; i++) values.push(last + ((value - last) * i) / (missed + 1));
  if (values.push(value) >= 2 * limit) series.values = values.slice(-limit);
  if (wait > 0 && intervals.push(wait) > INTERVALS_KEPT) intervals.shift();
  series.time = time;
  series.gap = 0;
  series.samples++;
}

/** The median interval between samples in milliseconds, once there has been one. */
export function intervalOf({ intervals }: ArimaSeries): number | undefined {
  return intervals.toSorted((a, b) => a - b)[(intervals.length - 1) >> 1];
}

export function windowOn(source: number[], limit = Infinity): FitWindow {
  return { source, from: Math.max(0, source.length - limit), to: source.length, gap: 0 };
}
