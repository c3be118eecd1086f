/** Chooses the times, the load and the series. A setting decides. Without the setting, exactly one choice must fit. */
import { describe } from '../../values';
import { holds, isGap, listOf, type Column } from './column';
import { isClockAlone, isDateOrClock, WEEKDAY } from './dates';
import { isNumber } from './numbers';
import { hasTimeHeading, isUnixTime } from './times';

export const ALL_SERIES = '*';

export interface Choices {
  /** A heading, a number, or `none`. */
  timeColumn?: string;
  /** A heading or a number. */
  column?: string;
  /** The name of a series, any one label of it, or `*` for all rows. */
  series?: string;
}

export interface Series {
  name: string;
  /** In lower case. */
  labels: string[];
  rows: number[];
}

/** An export with a row for each event. Only one of its columns names series, and the other tags are ignored. */
interface EventLog {
  /** The headings by which the export is known. The first names the series. */
  headings: string[];
  /** The heading of the values, if there is only one such column. */
  load?: string;
  /** The heading of a column that does not depend on the series. */
  common?: string;
  /** The series in which each row counts events. Their rows are added up for each second. */
  counters?: string[];
}

const EVENT_LOGS: Record<string, EventLog> = {
  k6: { headings: ['metric_name'], load: 'metric_value', counters: ['http_reqs', 'iterations', 'ws_msgs_sent'] },
  JMeter: { headings: ['label', 'elapsed'], common: 'allthreads' },
  'Home Assistant': { headings: ['entity_id', 'last_changed'], load: 'state' },
};

/** A column of numbers, such as those of CPUs, names series only if it has at most this many values. */
const MAX_NUMBERED_SERIES = 100;

/** An access log's status codes are numbers, but they are not a load. */
const STATUS_HEADINGS = ['status', 'status code', 'status_code', 'code'];

const IS_WEEKDAY = new RegExp(`^${WEEKDAY}$`, 'i');

const varies = ({ cells }: Column): boolean => cells.some((cell) => cell !== cells[0]);
const headed = (columns: Column[], ...wanted: (string | undefined)[]): Column[] =>
  columns.filter(({ headings }) => headings.some((heading) => wanted.includes(heading)));

export function eventLogOf(columns: Column[]): EventLog | undefined {
  return Object.values(EVENT_LOGS).find(({ headings, load }) =>
    [...headings, load].every((heading) => !heading || headed(columns, heading).length),
  );
}

function findColumn(columns: Column[], wanted: string, setting: string): Column {
  const named = columns.find(({ name }) => name.toLowerCase() === wanted.toLowerCase());
  const labelled = headed(columns, wanted.toLowerCase());
  const found = named ?? (labelled.length === 1 ? labelled[0] : columns[Number(wanted) - 1]);
  if (found) return found;
  const cause = `${labelled.length ? 'several columns are' : 'no column is'} named ${describe(wanted)}`;
  throw new Error(`Set the ${setting} to one of ${listOf(columns)}: ${cause}`);
}

/** The times are the column with dates, or else the first with a heading such as "time", or else the first column. */
export function chooseTimes(all: Column[], { timeColumn, column }: Choices): Column | undefined {
  if (timeColumn?.toLowerCase() === 'none') return undefined;
  const columns = joinDateAndClock(all);
  if (timeColumn) return findColumn(columns, timeColumn, 'Time column');

  const dated = columns.filter((candidate) => holds(candidate, isDateOrClock));
  // A date that is the same in all rows, such as the start of a query, is not a rival.
  const varying = dated.filter((candidate, at) => varies(candidate) && candidate.cells !== dated[at - 1]?.cells);
  if (varying.length > 1) throw new Error(`Set the Time column to one of ${listOf(varying)}: each of them has times`);
  if (dated.length) return varying[0] ?? dated[0];

  const numeric = columns.filter((candidate) => holds(candidate, isNumber));
  const isLoad = numeric.length === 1 && !(hasTimeHeading(numeric[0]) && holds(numeric[0], isUnixTime));
  const load = column ? findColumn(columns, column, 'Column') : isLoad && numeric[0];
  const [first] = columns;
  const times = columns.find((candidate) => candidate !== load && hasTimeHeading(candidate));
  return times ?? (first !== load && holds(first, (cell) => /^[-+#\d]|\d[-/:.]\d/.test(cell)) ? first : undefined);
}

/** If a column of dates has a column of clock times beside it, both get the whole time. */
function joinDateAndClock(columns: Column[]): Column[] {
  const at = columns.findIndex((column) => holds(column, (cell) => isDateOrClock(cell) && !cell.includes(':')));
  const clock = at >= 0 && [columns[at + 1], columns[at - 1]].find((column) => column && holds(column, isClockAlone));
  if (!clock) return columns;
  const cells = columns[at].cells.map((date, row) => `${date} ${clock.cells[row]}`);
  return columns.map((column) => (column === columns[at] || column === clock ? { ...column, cells } : column));
}

/** The columns that may hold the load: the one that is named "value", or else all that hold numbers. */
export function findLoads(columns: Column[], times: Column | undefined, { column }: Choices): Column[] {
  if (column) return [findColumn(columns, column, 'Column')];
  const others = columns.filter(({ name }) => name !== times?.name);
  const values = headed(others, eventLogOf(columns)?.load, 'value', '_value');
  // A column without a heading in front of the times numbers the rows.
  const isIndex = (candidate: Column): boolean =>
    candidate === columns[0] && !candidate.headings.length && !!times?.headings.length;
  const codes = headed(others, ...STATUS_HEADINGS);
  const isAmount = (candidate: Column): boolean => !isIndex(candidate) && !codes.includes(candidate);
  return values.length ? values : others.filter((candidate) => holds(candidate, isNumber) && isAmount(candidate));
}

/** Groups the rows by their labels, whatever the letter case. A trace without labels is one series with an empty name. */
export function findSeries(columns: Column[], times: Column | undefined, choices: Choices): Series[] {
  const labelColumns = findLabels(columns, times, choices);
  const groups = new Map<string, Series>();
  for (const row of columns[0].cells.keys()) {
    const labels = labelColumns.map(({ cells }) => cells[row]).filter(Boolean);
    const name = labels.join(' ');
    const key = name.normalize().toLowerCase();
    if (!groups.has(key)) groups.set(key, { name, labels: labels.map((label) => label.toLowerCase()), rows: [] });
    groups.get(key)!.rows.push(row);
  }
  return [...groups.values()];
}

function findLabels(columns: Column[], times: Column | undefined, choices: Choices): Column[] {
  const log = eventLogOf(columns);
  const loads = findLoads(columns, times, choices);
  const load = loads.length === 1 ? loads[0] : undefined;
  if (log) return load?.headings.includes(log.common!) && !choices.series ? [] : headed(columns, log.headings[0]);

  const others = columns.filter((column) => column !== load && column.name !== times?.name && varies(column));
  const named = others.filter((column) => hasNames(column, times));
  return named.length || !times ? named : others.filter((column) => numbersSeries(column, times));
}

/** Whether at least half of the rows have a text or an id, and some share it or a time. Notes on single rows are not names. */
function hasNames(column: Column, times: Column | undefined): boolean {
  const isId = column.headings.some((heading) => /(^|[_ ])id$/.test(heading));
  if (holds(column, (cell) => (isNumber(cell) && !isId) || isDateOrClock(cell) || IS_WEEKDAY.test(cell))) return false;
  const names = column.cells.filter((cell) => !isGap(cell));
  const { size } = new Set(names);
  const shareTimes = (): boolean => !!times && new Set(times.cells).size < times.cells.length;
  return names.length >= column.cells.length / 2 && size > 1 && (size < names.length || shareTimes());
}

/** Whether a few numbers tell apart the rows that share a time. */
function numbersSeries({ cells }: Column, times: Column): boolean {
  if (new Set(cells).size > Math.min(MAX_NUMBERED_SERIES, cells.length / 2)) return false;
  if (new Set(times.cells).size > cells.length / 2) return false;
  return new Set(cells.map((cell, row) => `${times.cells[row]} ${cell}`)).size === cells.length;
}

export function chooseSeries(all: Series[], columns: Column[], { series = '' }: Choices): Series {
  const wanted = series.toLowerCase();
  if (series === ALL_SERIES) return { name: series, labels: [], rows: [...columns[0].cells.keys()] };
  if (all.length === 1) {
    if (!series || columns.some(({ cells }) => cells[0].toLowerCase() === wanted)) return all[0];
    throw new Error(`Empty the Series: the trace has only one, and it is not named ${describe(series)}`);
  }
  const named = all.filter(({ name }) => series && name.toLowerCase() === wanted);
  const fitting = named.length ? named : all.filter(({ labels }) => !series || labels.includes(wanted));
  if (fitting.length === 1) return fitting[0];
  const cause = fitting.length ? 'several series fit' : `the trace has no series ${describe(series)}`;
  throw new Error(`Set the Series to one of ${listOf(fitting.length ? fitting : all)}, or to * for all rows: ${cause}`);
}
