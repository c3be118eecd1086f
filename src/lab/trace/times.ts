/** Reads a column of times, and puts its rows in the order in which they are played. */
import { median } from '../../forecast/statistics';
import { DAY_MS, HOUR_MS, parseTime } from '../../messages/time';
import { describe } from '../../values';
import { cellError, holds, type Column } from './column';
import { isClockAlone, readDates, type DateOrder } from './dates';
import { isNumber, readNumbers, type DecimalMark } from './numbers';

const MINUTE_MS = 60_000;

/** Each unit's milliseconds, and the words by which a heading names it. */
const UNITS = {
  nanoseconds: { ms: 1e-6, words: /^(ns|nanos\w*)$/ },
  microseconds: { ms: 1e-3, words: /^([uµμ]s|micros\w*)$/ },
  milliseconds: { ms: 1, words: /^(ms|millis\w*)$/ },
  seconds: { ms: 1000, words: /^(s|secs?|seconds?)$/ },
  minutes: { ms: MINUTE_MS, words: /^(mins?|minut\w+)$/ },
  hours: { ms: HOUR_MS, words: /^(h|hrs?|hours?|heures?|horas?|stunden?)$/ },
  days: { ms: DAY_MS, words: /^days?$/ },
  weeks: { ms: 7 * DAY_MS, words: /^weeks?$/ },
};

export interface TimeFormat {
  /** Set if the user has chosen the column of times. */
  timeColumn?: string;
  dateOrder?: DateOrder;
  timeUnit?: keyof typeof UNITS;
}

export interface TimedRow {
  row: number;
  /** Milliseconds. */
  time: number;
}

/** A number of seconds this large is a Unix time. It is the start of 1990. */
const MIN_UNIX_SECONDS = Date.UTC(1990, 0) / 1000;
/** A time that is this many usual steps away from both of its neighbours is mistyped. Late rows of a log are nearer. */
const MAX_STEPS_OUT_OF_ORDER = 20;

/** "Hour of day" counts hours, and "requests per minute" is no time, so what follows "of" or "per" is left out. */
function wordsOf({ heading }: Column): string[] {
  const spaced = heading.replace(/([a-z])([A-Z])|_/g, '$1 $2').toLowerCase();
  return spaced.split(/\b(?:of|per|since)\b|\//)[0].match(/\p{L}+/gu) ?? [];
}

function unitOf(words: string[]): number | undefined {
  return Object.values(UNITS).find((unit) => words.some((word) => unit.words.test(word)))?.ms;
}

function mayBeMinimum(column: Column): boolean {
  return wordsOf(column).includes('min') && !column.headings.some((heading) => /^(time|elapsed|t\b)/.test(heading));
}

export function hasTimeHeading(column: Column): boolean {
  const [first = ''] = wordsOf(column);
  return /^(time|date|elapsed|epoch|unix)|^(t|ts|month|year)$/.test(first) || unitOf([first]) !== undefined;
}

export function isUnixTime(cell: string): boolean {
  return /^\d{10}/.test(cell) && parseTime(Number(cell))! >= 1000 * MIN_UNIX_SECONDS;
}

/** Dates may come in any order. Other times must rise or fall, because disorder there means a wrong column. */
export function readTimes(column: Column, mark: DecimalMark, format: TimeFormat): TimedRow[] {
  const isNumeric = holds(column, isNumber);
  const times = isNumeric ? readCounts(column, mark, format) : readDates(column, format.dateOrder);
  const rows = Array.from(times, (time, row) => ({ row, time }));
  const steps = times.slice(1).map((time, row) => time - times[row]);
  const usualStep = median(steps.filter(Boolean).map(Math.abs));
  if (steps.reduce((balance, step) => balance + Math.sign(step), 0) < 0) rows.reverse();

  const hasDates = isNumeric ? times[0] >= 1000 * MIN_UNIX_SECONDS : !isClockAlone(column.cells[0]);
  if (!isNumeric) continueClock(rows, hasDates);
  if (hasDates) return sortByDate(rows, column, usualStep);

  const early = rows.find(({ time }, at) => time < rows[at - 1]?.time);
  if (!early) return rows;
  const cause = `${describe(column.cells[early.row])} in the column ${describe(column.name)} is out of order`;
  throw new Error(`Set the Time column to another column or to none, or correct ${column.place(early.row)}: ${cause}`);
}

/** Without a unit, numbers are Unix times or seconds. It asks if they look like another way to write a date. */
function readCounts(column: Column, mark: DecimalMark, { timeColumn, timeUnit }: TimeFormat): Float64Array {
  if (!timeColumn && !timeUnit && mayBeMinimum(column)) {
    throw new Error(`Set the Time column to ${describe(column.name)} or to none: "min" may mean minutes or minimum`);
  }
  const counts = readNumbers(column, mark);
  const missing = counts.findIndex(Number.isNaN);
  if (missing >= 0) throw cellError(column, missing, 'is not a time');
  const rounded = column.cells.findIndex((cell) => /^\d[.,]\d{1,5}E\+1\d$/.test(cell));
  if (rounded >= 0)
    throw new Error(`Export the trace again: a spreadsheet has rounded the time at ${column.place(rounded)}`);

  const [first, second] = counts;
  const unit = timeUnit ? UNITS[timeUnit].ms : unitOf(wordsOf(column));
  // A query that groups its rows by the hour often has the heading "hour" above Unix times.
  const namesGroup = !timeUnit && unit! >= MINUTE_MS && first >= MIN_UNIX_SECONDS;
  if (unit && !namesGroup) return counts.map((count) => count * unit);

  const question = (doubt: string): Error =>
    new Error(`Set the Time unit: ${describe(column.cells[0])} at ${column.place(0)} ${doubt}`);
  if (/^(19|20)\d\d(0\d|1[0-2])[0-3]\d(\d{4}|\d{6})?$/.test(column.cells[0])) {
    throw question('may be a date, which should be written like 2024-01-31 14:05:00');
  }
  if (parseTime(first)! >= 1000 * MIN_UNIX_SECONDS) return counts.map((count) => parseTime(count) ?? count);
  if (first >= MIN_UNIX_SECONDS || /day|month|year/i.test(column.heading)) {
    throw question(`under ${describe(column.name)} may not be seconds`);
  }
  if (first > 30_000 && first < 60_000 && Math.abs(second - first) <= 1) {
    throw question("may be seconds or a spreadsheet's count of days");
  }
  return counts.map((count) => count * 1000);
}

/**
 * A clock starts again at midnight, and it repeats an hour when summer time ends. The rows after that are later, although
 * their times are lower. A clock that jumps forward is never corrected, since rows may be missing.
 */
function continueClock(rows: TimedRow[], hasDates: boolean): void {
  const written = Float64Array.from(rows, ({ time }) => time);
  const goesBack = (at: number): boolean => written[at - 1] - written[at] >= (hasDates ? HOUR_MS : DAY_MS) / 2;
  if (hasDates && written.some((_, at) => goesBack(at) && !repeatsHour(written, at))) return;
  let shift = 0;
  for (const [at, row] of rows.entries()) {
    if (goesBack(at)) shift += hasDates ? HOUR_MS : DAY_MS;
    row.time += shift;
  }
}

/** Clocks are put back early on a Sunday, or in some countries at midnight. A single row out of order is not such a change. */
function repeatsHour(times: Float64Array, at: number): boolean {
  const date = new Date(times[at]);
  const isNight = (date.getUTCDay() === 0 && date.getUTCHours() <= 3) || date.getUTCHours() === 23;
  const isSingleRow = times[at + 1] > times[at - 1] || times[at - 2] < times[at];
  return isNight && times[at - 1] - times[at] < HOUR_MS && !isSingleRow;
}

/** Refuses a mistyped date: one far from two neighbours that follow each other, or one that doubles the trace's length. */
function sortByDate(rows: TimedRow[], column: Column, usualStep: number): TimedRow[] {
  const far = Math.max(MAX_STEPS_OUT_OF_ORDER * usualStep, 10 * MINUTE_MS);
  const outOfPlace = rows.find(({ time }, at) => {
    const between = rows[at + 1]?.time - rows[at - 1]?.time;
    return between >= 0 && between <= 3 * usualStep && Math.abs(time - rows[at - 1].time) > far;
  });
  const sorted = rows.toSorted((a, b) => a.time - b.time);
  const longestGap = Math.max((sorted.at(-1)!.time - sorted[0].time) / 2, 20 * DAY_MS, far);
  const after = sorted.findIndex(({ time }, at) => time - sorted[at - 1]?.time >= longestGap);
  const mistyped = outOfPlace ?? sorted[after >= sorted.length / 2 ? after : after - 1];
  if (mistyped) throw cellError(column, mistyped.row, 'is far from the times around it');
  return sorted;
}
