/** Reads dates and clock times as people spell them. A time without a zone is read as UTC, so it plays as it is written. */
import { parseTime } from '../../messages/time';
import { describe } from '../../values';
import { cellError, type Column } from './column';

const ORDERS = { ymd: 'year first', dmy: 'day first', mdy: 'month first' };
export type DateOrder = keyof typeof ORDERS;

const MONTHS = ['jan', 'feb', 'mar', 'apr', 'may', 'jun', 'jul', 'aug', 'sep', 'oct', 'nov', 'dec'];
const MONTH = `(?:${MONTHS.join('|')})[a-z]{0,6}`;
export const WEEKDAY = '(?:mon|tue|wed|thu|fri|sat|sun)[a-z]{0,6}';
const DATE = `(?:${WEEKDAY},? )?((?:\\d{1,4}|${MONTH})[-/. ]{1,2}(?:\\d\\d?(?:st|nd|rd|th)?|${MONTH})[-/., ]{1,2}\\d{1,4})`;
const CLOCK = '(\\d{1,4}):([0-5]\\d)(?::([0-5]\\d(?:[.,]\\d+)?))?\\s?([ap]m)?';
const ZONE = '\\s?(?:z|utc|gmt)?(?:([+-])(\\d\\d):?(\\d\\d)?)?(?: [a-z]{3,5}| \\(.{1,60}\\))?';
const DATE_AND_CLOCK = new RegExp(`^'?(?=.)(?:${DATE}(?:$|[t,@\\s]{1,3}|(?<=\\d{4}): ?))?(?:${CLOCK}${ZONE})?$`, 'i');

/** The `date` command writes the year last: "Thu Jan 15 10:00:00 UTC 2026". */
const YEAR_LAST = /^([a-z]{3} [a-z]{3} +\d\d?) ([\d:]+(?: \S+){0,2}) (\d{4})$/i;

/** The names of summer times, such as PDT and CEST. Each is an hour ahead of the time that its zone has in winter. */
const SUMMER_ZONE = /:\d\d(?:[.,]\d+)?(?:\s?[AP]M)? (?:[A-Z]{1,2}DT|[CEW]EST|BST|MESZ)\b/;

/** The date as it is spelled, which is empty if there is none, and the milliseconds since its midnight in UTC. */
function split(cell: string): { date: string; clock: number } | undefined {
  const match = DATE_AND_CLOCK.exec(cell) ?? DATE_AND_CLOCK.exec(cell.replace(YEAR_LAST, '$1 $3 $2'));
  if (!match) return undefined;
  const [, date = '', hours = '0', minutes = '0', seconds = '0', half, sign, zoneHours = '0', zoneMinutes = '0'] =
    match;
  const hour = half ? (Number(hours) % 12) + (/p/i.test(half) ? 12 : 0) : Number(hours);
  const offset = (sign === '-' ? -1 : 1) * (Number(zoneHours) * 60 + Number(zoneMinutes));
  const zone = SUMMER_ZONE.test(cell) ? 60 : offset;
  const clock = 60_000 * (hour * 60 + Number(minutes) - zone) + 1000 * Number(seconds.replace(',', '.'));
  return date && hour > 24 ? undefined : { date, clock };
}

export function isDateOrClock(cell: string): boolean {
  return split(cell) !== undefined;
}

export function isClockAlone(cell: string): boolean {
  return split(cell)?.date === '';
}

/** The midnight of a date, or NaN if it is no date in this order. */
function midnightOf(date: string, order: DateOrder): number {
  const parts = date.toLowerCase().split(/(?:(?<=\d)[a-z]{2})?[-/., ]+/);
  const [year, month, day] = ['y', 'm', 'd'].map((part) => parts[order.indexOf(part)]);
  const monthNumber = String(MONTHS.indexOf(month.slice(0, 3)) + 1 || month);
  const century = year.length === 2 ? (year < '70' ? '20' : '19') : '';
  const iso = `${century}${year}-${monthNumber.padStart(2, '0')}-${day.padStart(2, '0')}`;
  const time = parseTime(iso) ?? NaN;
  return new Date(time).toJSON()?.startsWith(`${iso}T`) ? time : NaN;
}

/** The column in milliseconds. If two orders of day and month fit all its dates and space them differently, it asks. */
export function readDates(column: Column, given: DateOrder | undefined): Float64Array {
  const expected = `is not a time ${given ? `with the ${ORDERS[given]}` : 'like 2024-01-31 14:05:00'}`;
  const hoursPrefix = /(^|[^:])mm:ss/i.test(column.heading) ? '0:' : '';
  const hasDates = !isClockAlone(column.cells[0]);
  let orders = given ? [given] : (Object.keys(ORDERS) as DateOrder[]);
  // A trace has many rows for each date, so a date is read only once, and is known by its first row.
  const firstRows = new Map<string, number>();
  const clocks = new Float64Array(column.cells.length);
  const dateRows = column.cells.map((cell, row) => {
    const parts = split(hoursPrefix + cell);
    if (!parts || hasDates !== (parts.date !== '')) throw cellError(column, row, expected);
    if (!firstRows.has(parts.date)) firstRows.set(parts.date, row);
    clocks[row] = parts.clock;
    return firstRows.get(parts.date)!;
  });

  const dates = hasDates ? [...firstRows.keys()] : [];
  for (const date of dates) {
    orders = orders.filter((order) => !Number.isNaN(midnightOf(date, order)));
    if (!orders.length) throw cellError(column, firstRows.get(date)!, expected);
  }
  const [order, ...others] = orders;
  const distance = (date: string, order: DateOrder): number => midnightOf(date, order) - midnightOf(dates[0], order);
  for (const other of others) {
    const unclear = dates.find((date) => distance(date, order) !== distance(date, other));
    if (unclear === undefined) continue;
    const where = `${describe(unclear)} at ${column.place(firstRows.get(unclear)!)}`;
    throw new Error(`Set the Date order: ${where} may have the ${ORDERS[order]} or the ${ORDERS[other]}`);
  }
  const midnights = new Map(dates.map((date) => [firstRows.get(date), midnightOf(date, order)]));
  return clocks.map((clock, row) => (midnights.get(dateRows[row]) ?? 0) + clock);
}
