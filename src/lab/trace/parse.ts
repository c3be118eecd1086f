/** From a table to the load that it plays. */
import { isDeepStrictEqual } from 'node:util';
import { describe, LARGEST } from '../../values';
import { peakOf, type Load } from '../load/profiles';
import * as choose from './choose';
import { damageAt, listOf, pick, type Column } from './column';
import { findDecimalMark, readNumbers, type DecimalMark } from './numbers';
import { readTable, type Table } from './table';
import { readTimes, type TimeFormat } from './times';

/** Whatever is left out is worked out from the trace, if it can be read in one way only. */
export interface TraceOptions extends TimeFormat {
  /** A heading or a number. */
  column?: string;
  /** A heading, a number, or `none`. */
  timeColumn?: string;
  /** The name of a series, any one label of it, or `*` for all rows. */
  series?: string;
  decimal?: DecimalMark;
  /** Seconds between values that have no times. */
  step: number;
  /** The level to which the highest value is scaled. */
  peak?: number;
  /** Seconds of the trace in each second of the run. */
  speed: number;
}

export interface Trace extends Load {
  /** The names of the columns that were read. */
  timeColumn?: string;
  column: string;
  /** Rows without a value, over which the last one holds. */
  gaps: number;
}

/** Past this share of rows at times that an earlier block of rows had, the trace holds several series without names. */
const MOST_REPEATED = 0.25;

export function parseTrace(source: string | unknown[], options: TraceOptions): Trace {
  return traceOf(readTable(source, options.decimal), options);
}

export function traceOf(table: Table, options: TraceOptions): Trace {
  const candidates = timeColumnsOf(table, options);
  const [trace, ...others] = (candidates.length ? candidates : [undefined]).map((times) => read(table, times, options));
  if (others.some(({ times }) => !isDeepStrictEqual(times, trace.times))) {
    throw new Error(`Set the Time column to one of ${listOf(candidates.map(({ name }) => name))}`);
  }
  const highest = peakOf(trace);
  const { peak = highest, speed } = options;
  return {
    ...trace,
    times: trace.times.map((time) => time / speed),
    levels: peak === highest || !highest ? trace.levels : trace.levels.map((level) => (level / highest) * peak),
    seconds: trace.seconds / speed,
  };
}

/** The names that the Series setting can take. */
export function seriesIn(table: Table, options: TraceOptions): string[] {
  const [times] = timeColumnsOf(table, options);
  return [...new Set(choose.seriesNames(labelsOf(table, times, options), times))];
}

function timeColumnsOf({ columns: given }: Table, { timeColumn, column }: TraceOptions): Column[] {
  if (timeColumn?.toLowerCase() === choose.NO_TIME_COLUMN) return [];
  const columns = choose.joinDateAndClock(given);
  if (timeColumn) return [choose.findColumn(columns, timeColumn, 'Time column')];
  const values = column ? choose.findColumn(columns, column, 'Column') : undefined;
  return choose.timeCandidates(columns).filter((candidate) => candidate !== values);
}

function labelsOf({ columns }: Table, times: Column | undefined, { column }: TraceOptions): Column[] {
  const values = column ? choose.findColumn(columns, column, 'Column') : undefined;
  return columns.filter((candidate) => candidate !== values && candidate.name !== times?.name);
}

function read(table: Table, allTimes: Column | undefined, options: TraceOptions): Trace {
  const labels = labelsOf(table, allTimes, options);
  const candidates = options.column
    ? [choose.findColumn(table.columns, options.column, 'Column')]
    : choose.loadCandidates(labels);
  const rows = rowsOfSeries(
    candidates.length === 1 ? labels.filter((label) => label !== candidates[0]) : labels,
    allTimes,
    options.series,
  );
  if (!candidates.length) throw new Error('Choose a trace with a column of numbers: this one has only times and text');
  if (candidates.length > 1) {
    throw new Error(`Set the Column to the series to play, one of ${listOf(candidates.map(({ name }) => name))}`);
  }
  const [values, times] = [candidates[0], allTimes].map((column) => (column && rows ? pick(column, rows) : column));
  return readSeries(values!, times, table.delimiter, options);
}

/** The rows of the chosen series, or `undefined` for all. */
function rowsOfSeries(labels: Column[], times: Column | undefined, series = ''): number[] | undefined {
  const names = series === choose.ALL_SERIES ? undefined : choose.seriesNames(labels, times);
  if (!names) return undefined;
  const question = (among: string[], cause: string): Error =>
    new Error(`Set the Series to one of ${listOf([...new Set(among)])}, or to * for all rows: ${cause}`);
  if (!series) throw question(names, 'the trace holds several');

  const matches = (name: string): boolean => name.toLowerCase() === series.toLowerCase();
  const exact = [...names.keys()].filter((row) => matches(names[row]));
  const rows = exact.length
    ? exact
    : [...names.keys()].filter((row) => labels.some(({ cells }) => matches(cells[row])));
  if (!rows.length) throw question(names, `the trace has no series ${describe(series)}`);
  const chosen = rows.map((row) => names[row]);
  if (chosen.some((name) => name !== chosen[0])) throw question(chosen, `${describe(series)} fits several`);
  return rows;
}

function readSeries(values: Column, times: Column | undefined, delimiter: string, options: TraceOptions): Trace {
  const mark = options.decimal ?? findDecimalMark(times ? [values, times] : [values], delimiter);
  const all = times
    ? readTimes(times, mark, options)
    : values.cells.map((_, row) => ({ row, seconds: row * options.step }));
  const levels = readNumbers(values, mark);
  const wrong = levels.findIndex((level) => level < 0 || level > LARGEST);
  if (wrong >= 0) throw damageAt(values, wrong, 'is not a load from 0 to 10¹²');

  const begin = all.findIndex(({ row }) => !Number.isNaN(levels[row]));
  if (begin < 0) throw new Error(`Set another Column or Series: ${describe(values.name)} has no values here`);
  const end = all.findLastIndex(({ row }) => !Number.isNaN(levels[row]));
  const isRepeat = (index: number): boolean =>
    all[index].seconds === all[index - 1]?.seconds && levels[all[index].row] === levels[all[index - 1].row];
  const entries = all.filter((_, index) => index >= begin && index <= end && !isRepeat(index));

  const repeated = entries.filter(
    ({ row, seconds }, index) => seconds === entries[index - 1]?.seconds && Math.abs(row - entries[index - 1].row) > 1,
  );
  if (times && options.series !== choose.ALL_SERIES && repeated.length > MOST_REPEATED * entries.length) {
    throw damageAt(
      times,
      repeated[0].row,
      'has been before, with another value. A trace holds one series, or names them',
    );
  }

  let held = 0;
  return {
    ...spread(
      Float64Array.from(entries, ({ seconds }) => seconds - entries[0].seconds),
      options.step,
    ),
    levels: Float64Array.from(entries, ({ row }) => (held = Number.isNaN(levels[row]) ? held : levels[row])),
    gaps: entries.filter(({ row }) => Number.isNaN(levels[row])).length,
    timeColumn: times?.name,
    column: values.name,
  };
}

/** Rows that share a time share the interval up to the next. The last time holds as long as the one before it did. */
function spread(given: Float64Array, step: number): Pick<Load, 'times' | 'seconds'> {
  const last = given[given.length - 1];
  const beforeLast = given.findLast((time) => time < last);
  const seconds = last + (beforeLast === undefined ? step : last - beforeLast);

  const times = new Float64Array(given.length);
  for (let first = 0, next = 0; first < given.length; first = next) {
    while (given[next] === given[first]) next++;
    const share = ((given[next] ?? seconds) - given[first]) / (next - first);
    for (let row = first; row < next; row++) times[row] = given[first] + (row - first) * share;
  }
  return { times, seconds };
}
