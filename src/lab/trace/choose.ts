/** Which columns hold the times and the load, and which rows the series. A setting decides; without one, only one may fit. */
import { describe } from '../../values';
import { holds, isGap, listOf, sampleOf, varies, type Column } from './column';
import { isClockTime, isMoment, WEEKDAY } from './dates';
import { isNumber, roughValue } from './numbers';
import { namesTime } from './times';

export const NO_TIME_COLUMN = 'none';
export const ALL_SERIES = '*';

/** Seconds from 1970 to 2001. Only a date is a larger time. */
const EPOCH = 1e9;

/** A column of numbers names series only if it has few values. */
const MOST_NUMBERED_SERIES = 100;

const IS_WEEKDAY = new RegExp(`^${WEEKDAY}$`, 'i');

export function findColumn(columns: Column[], name: string, setting: string): Column {
  const found =
    columns.find(({ heading }) => heading.toLowerCase() === name.toLowerCase()) ?? columns[Number(name) - 1];
  if (found) return found;
  const names = listOf(columns.map((column) => column.name));
  throw new Error(`Set the ${setting} to one of ${names}: the trace has no column ${describe(name)}`);
}

/** The columns that may hold the times. Those that are the same in every row, like a query's start, count only alone. */
export function timeCandidates(columns: Column[]): Column[] {
  const numeric = columns.filter((column) => holds(column, isNumber));
  const named = columns.filter(({ heading }) => namesTime(heading));
  const byRank = [
    columns.filter((column) => holds(column, isMoment)),
    named.filter((column) => holds(column, (cell) => roughValue(cell) > EPOCH)),
    numeric.length > 1 ? named.filter((column) => numeric.includes(column) && isMonotonic(column)) : [],
    // Times that cannot be read are named as damage, rather than passed over.
    named.filter(
      (column) => column !== numeric.at(-1) && (column === columns[0] || /^_?(time|date)/i.test(column.heading)),
    ),
    columns
      .slice(0, 1)
      .filter((column) => !numeric.includes(column) && holds(column, (cell) => /\d[-/:.]\d/.test(cell))),
    numeric.slice(0, -1).filter((column, index) => index === 0 && (isMonotonic(column) || !column.heading)),
  ];
  const candidates = byRank.find((rank) => rank.length) ?? [];
  const varying = candidates.filter(varies);
  return varying.length ? varying : candidates.slice(0, 1);
}

/** Joins a column of dates with a column of clock times beside it. */
export function joinDateAndClock(columns: Column[]): Column[] {
  const isDate = (cell: string): boolean => isMoment(cell) && !cell.includes(':');
  const date = columns.find((column) => holds(column, isDate));
  const beside = date ? [columns[columns.indexOf(date) + 1], columns[columns.indexOf(date) - 1]] : [];
  const clock = beside.find((column) => column && holds(column, isClockTime));
  if (!date || !clock) return columns;
  const cells = date.cells.map((cell, row) => `${cell} ${clock.cells[row]}`);
  return columns.map((column) => (column === date || column === clock ? { ...column, cells } : column));
}

/** The column with the heading `known` counts whatever it holds. */
export function loadCandidates(columns: Column[], known?: string): Column[] {
  const numeric = columns.filter((column) => column.heading === known || holds(column, isNumber));
  const called = numeric.filter(({ heading }) => /^(_|metric_)?value$/i.test(heading));
  if (called.length) return called;
  // A first column without a heading, in a table that has them, numbers the rows.
  const isIndex = (column: Column): boolean =>
    column.name === '1' && !column.heading && columns.some((other) => other.heading);
  return numeric.length > 1 ? numeric.filter((column) => !isIndex(column)) : numeric;
}

/** The name of each row's series, or `undefined` if the rows are one series. `labels` are the columns that may tell. */
export function seriesNames(labels: Column[], times: Column | undefined): string[] | undefined {
  const candidates = labels.filter((column) => varies(column) && !holds(column, isMoment));
  const isName = (column: Column): boolean => !holds(column, isNumber) || /(^|[_ ])id$/i.test(column.heading);
  const named = candidates
    .filter(isName)
    .map(inOneSpelling)
    .filter((column) => dividesRows(column, times));
  const telling = named.length ? named : candidates.filter((column) => times && numbersSeries(column, times));
  if (!telling.length) return undefined;
  return telling[0].cells.map((_, row) =>
    telling
      .map(({ cells }) => cells[row])
      .filter(Boolean)
      .join(' '),
  );
}

/** Labels that differ only in letter case or in the encoding of an accent take their first spelling. */
function inOneSpelling(column: Column): Column {
  const spellings = new Map<string, string>();
  const cells = column.cells.map((cell) => {
    const key = cell.normalize().toLowerCase();
    if (!spellings.has(key)) spellings.set(key, cell);
    return spellings.get(key)!;
  });
  return { ...column, cells };
}

/** Whether a label comes back after another, or a new one begins at a time that has been. A note on a row does neither. */
function dividesRows(column: Column, times: Column | undefined): boolean {
  if (holds(column, (cell) => IS_WEEKDAY.test(cell))) return false;
  const seen = new Set<string>();
  let current = '';
  let changes = 0;
  for (const label of column.cells) {
    if (isGap(label) || label === current) continue;
    if (seen.has(label)) return true;
    seen.add((current = label));
    changes++;
  }
  // Each label has one block of rows. They are series if most rows bear one, and they are fewer than the rows.
  const labelled = column.cells.filter(Boolean).length;
  const repeatsTimes = times !== undefined && new Set(times.cells).size < times.cells.length;
  return changes > 1 && labelled === column.cells.length && (changes < labelled || repeatsTimes);
}

/** Whether a few numbers, such as a CPU's, tell apart the rows that share a time. */
function numbersSeries({ cells }: Column, times: Column): boolean {
  if (new Set(times.cells).size > cells.length / 2) return false;
  if (new Set(cells).size > Math.min(MOST_NUMBERED_SERIES, cells.length / 2)) return false;
  return new Set(cells.map((cell, row) => `${times.cells[row]} ${cell}`)).size === cells.length;
}

function isMonotonic(column: Column): boolean {
  const values = sampleOf(column).map(roughValue);
  const steps = values.slice(1).map((value, row) => value - values[row]);
  return steps.every((step) => step >= 0) || steps.every((step) => step <= 0);
}
