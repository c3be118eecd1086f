/** From a table to the load that it plays. */
import { isDeepStrictEqual } from 'node:util';
import { describe } from '../../values';
import { peakOf, type Load } from '../load/profiles';
import * as choose from './choose';
import { listOf, pick, varies, type Column } from './column';
import { eventLogOf } from './event-logs';
import { checkOneSeries, loadOf, readLevels, sumEachSecond, withoutDuplicates } from './levels';
import { findDecimalMark, type DecimalMark } from './numbers';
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
  return [...new Set(choicesOf(table, times, options).names)];
}

function timeColumnsOf({ columns: given }: Table, { timeColumn, column }: TraceOptions): Column[] {
  if (timeColumn?.toLowerCase() === choose.NO_TIME_COLUMN) return [];
  const columns = choose.joinDateAndClock(given);
  if (timeColumn) return [choose.findColumn(columns, timeColumn, 'Time column')];
  const values = column ? choose.findColumn(columns, column, 'Column') : undefined;
  return choose.timeCandidates(columns).filter((candidate) => candidate !== values);
}

interface Choices {
  /** The columns that may hold the load. */
  loads: Column[];
  /** The columns that may name a series. */
  labels: Column[];
  /** The name of each row's series, if there are several. */
  names?: string[];
}

function choicesOf({ columns }: Table, times: Column | undefined, { column, series }: TraceOptions): Choices {
  const log = eventLogOf(columns);
  const others = columns.filter(({ name }) => name !== times?.name);
  const loads = column ? [choose.findColumn(columns, column, 'Column')] : choose.loadCandidates(others, log?.values);
  if (!log) {
    const labels = loads.length === 1 ? others.filter((other) => other !== loads[0]) : others;
    return { loads, labels, names: choose.seriesNames(labels, times) };
  }
  const label = choose.findColumn(columns, log.series, 'Series');
  const isShared = loads.length === 1 && loads[0].heading === log.shared && !series;
  return { loads, labels: [label], names: varies(label) && !isShared ? label.cells : undefined };
}

function read(table: Table, allTimes: Column | undefined, options: TraceOptions): Trace {
  const choices = choicesOf(table, allTimes, options);
  const { loads, labels } = choices;
  const rows = rowsOfSeries(choices, options.series);
  if (!loads.length) throw new Error('Choose a trace with a column of numbers: this one has only times and text');
  if (loads.length > 1) {
    throw new Error(`Set the Column to the series to play, one of ${listOf(loads.map(({ name }) => name))}`);
  }
  const values = rows ? pick(loads[0], rows) : loads[0];
  const times = allTimes && rows ? pick(allTimes, rows) : allTimes;

  const mark = options.decimal ?? findDecimalMark(times ? [values, times] : [values], table.delimiter);
  const timed = times
    ? readTimes(times, mark, options)
    : values.cells.map((_, row) => ({ row, seconds: row * options.step }));
  const all = readLevels(values, timed, mark);

  const log = eventLogOf(table.columns);
  const isCounter = times && log?.counters?.includes(labels[0].cells[rows?.[0] ?? 0]);
  const isAllRows = options.series === choose.ALL_SERIES;
  const played = isCounter && !isAllRows ? sumEachSecond(all) : withoutDuplicates(all);
  if (times && !log && !isAllRows) checkOneSeries(played, times);

  const gaps = played.filter(({ level }) => Number.isNaN(level)).length;
  return { ...loadOf(played, options.step), gaps, timeColumn: times?.name, column: values.name };
}

/** The rows of the chosen series, or `undefined` for all. */
function rowsOfSeries({ labels, names }: Choices, series = ''): number[] | undefined {
  if (series === choose.ALL_SERIES) return undefined;
  const matches = (name: string): boolean => name.toLowerCase() === series.toLowerCase();
  if (!names) {
    if (!series || labels.some(({ cells }) => cells.some(matches))) return undefined;
    throw new Error(`Empty the Series: the trace holds only one, and it is not named ${describe(series)}`);
  }
  const question = (among: string[], cause: string): Error =>
    new Error(`Set the Series to one of ${listOf([...new Set(among)])}, or to * for all rows: ${cause}`);
  if (!series) throw question(names, 'the trace holds several');

  const exact = [...names.keys()].filter((row) => matches(names[row]));
  const rows = exact.length
    ? exact
    : [...names.keys()].filter((row) => labels.some(({ cells }) => matches(cells[row])));
  if (!rows.length) throw question(names, `the trace has no series ${describe(series)}`);
  const chosen = rows.map((row) => names[row]);
  if (chosen.some((name) => name !== chosen[0])) throw question(chosen, `${describe(series)} fits several`);
  return rows;
}
