/** Turns a table into the load that it plays. */
import { describe, LARGEST } from '../../values';
import { peakOf, type Load } from '../load/profiles';
import { ALL_SERIES, chooseSeries, chooseTimes, eventLogOf, findLoads, findSeries, type Choices } from './choose';
import { cellError, listOf, type Column } from './column';
import { checkRows } from './limits';
import { findDecimalMark, readNumbers, type DecimalMark } from './numbers';
import { readTable, type Table } from './table';
import { readTimes, type TimedRow, type TimeFormat } from './times';

/** An option that is left out is taken from the trace, if the trace can be read in one way only. */
export interface TraceOptions extends Choices, TimeFormat {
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
  /** The number of rows without a value. The value before such a row stays in force. */
  gaps: number;
}

/** A level of NaN is a gap. */
type Sample = TimedRow & { level: number };

/** If more than this share of the rows return to an earlier time, the trace has several series without names. */
const MAX_REPEATED_SHARE = 0.25;

export function parseTrace(source: string | unknown[], options: TraceOptions): Trace {
  return traceOf(readTable(source, options.decimal), options);
}

export function traceOf({ columns, delimiter }: Table, options: TraceOptions): Trace {
  const allTimes = chooseTimes(columns, options);
  const loads = findLoads(columns, allTimes, options);
  const { name, rows } = chooseSeries(findSeries(columns, allTimes, options), columns, options);
  if (!loads.length)
    throw new Error('Choose a trace with a column of numbers: this one has only times, text and codes');
  if (loads.length > 1) throw new Error(`Set the Column to one of ${listOf(loads)}: each of them has numbers`);

  const [values, times] = [pick(loads[0], rows), allTimes && pick(allTimes, rows)];
  const mark = options.decimal ?? findDecimalMark(times ? [values, times] : [values], delimiter);
  const step = 1000 * options.step;
  const timed = times ? readTimes(times, mark, options) : rows.map((_, row) => ({ row, time: row * step }));
  const all = samplesOf(values, timed, mark);

  const log = eventLogOf(columns);
  const samples = times && log?.counters?.includes(name.toLowerCase()) ? sumEachSecond(all) : withoutDuplicates(all);
  if (times && !log && name !== ALL_SERIES) checkOneSeries(samples, times);
  const gaps = samples.filter(({ level }) => Number.isNaN(level)).length;
  return { ...scale(loadOf(samples, step), options), gaps, timeColumn: times?.name, column: values.name };
}

function pick(column: Column, rows: number[]): Column {
  if (rows.length === column.cells.length) return column;
  return { ...column, cells: rows.map((row) => column.cells[row]), place: (row) => column.place(rows[row]) };
}

/** The samples from the first value to the last. */
function samplesOf(values: Column, rows: TimedRow[], mark: DecimalMark): Sample[] {
  const levels = readNumbers(values, mark);
  const wrong = levels.findIndex((level) => level < 0 || level > LARGEST);
  if (wrong >= 0) throw cellError(values, wrong, 'is not a load from 0 to 10¹²');

  const all = rows.map(({ row, time }) => ({ row, time, level: levels[row] }));
  const hasValue = ({ level }: Sample): boolean => !Number.isNaN(level);
  if (!all.some(hasValue)) throw new Error(`Set another Column or Series: ${describe(values.name)} has no values here`);
  return all.slice(all.findIndex(hasValue), all.findLastIndex(hasValue) + 1);
}

function withoutDuplicates(all: Sample[]): Sample[] {
  return all.filter(({ time, level }, at) => time !== all[at - 1]?.time || level !== all[at - 1].level);
}

function checkOneSeries(all: Sample[], times: Column): void {
  const repeated = all.filter(({ row, time }, at) => time === all[at - 1]?.time && Math.abs(row - all[at - 1].row) > 1);
  if (repeated.length <= MAX_REPEATED_SHARE * all.length) return;
  throw cellError(times, repeated[0].row, 'came before, with another value. To play all rows, set the Series to *');
}

/** A second without an event has the level 0. */
function sumEachSecond(events: Sample[]): Sample[] {
  const secondOf = ({ time }: Sample): number => Math.floor(time / 1000) - Math.floor(events[0].time / 1000);
  const length = secondOf(events.at(-1)!) + 1;
  checkRows(length);
  const sums = Array.from({ length }, (_, row) => ({ row, time: 1000 * row, level: 0 }));
  for (const event of events) sums[secondOf(event)].level += event.level || 0;
  return sums;
}

/** Rows with the same time share the interval until the next time. The last interval is as long as the one before it. */
function loadOf(all: Sample[], step: number): Load {
  const given = Float64Array.from(all, ({ time }) => (time - all[0].time) / 1000);
  const last = given[given.length - 1];
  const seconds = 2 * last - (given.findLast((time) => time < last) ?? -step / 1000);

  const times = new Float64Array(given.length);
  for (let first = 0, next = 0; first < given.length; first = next) {
    while (given[next] === given[first]) next++;
    const share = ((given[next] ?? seconds) - given[first]) / (next - first);
    for (let row = first; row < next; row++) times[row] = given[first] + (row - first) * share;
  }
  let held = 0;
  const levels = Float64Array.from(all, ({ level }) => (held = Number.isNaN(level) ? held : level));
  return { times, levels, seconds };
}

function scale(load: Load, { peak, speed }: TraceOptions): Load {
  const highest = peakOf(load);
  const levels = peak && highest ? load.levels.map((level) => (level / highest) * peak) : load.levels;
  return { times: load.times.map((time) => time / speed), levels, seconds: load.seconds / speed };
}
