/** Dates and clock times as people export them. Only the distances between them matter. */
import { describe } from '../../values';
import { damageAt, type Column } from './column';

export type DateOrder = 'ymd' | 'dmy' | 'mdy';

const ORDERS: Record<DateOrder, string> = { ymd: 'year first', dmy: 'day first', mdy: 'month first' };
const MONTHS = ['jan', 'feb', 'mar', 'apr', 'may', 'jun', 'jul', 'aug', 'sep', 'oct', 'nov', 'dec'];

const MONTH = `(?:${MONTHS.join('|')})[a-z]{0,6}`;
export const WEEKDAY = '(?:mon|tue|wed|thu|fri|sat|sun)[a-z]{0,6}';
const DATE = `(?:${WEEKDAY},? )?(\\d{1,4}|${MONTH})[-/. ]{1,2}(\\d\\d?|${MONTH})(?:st|nd|rd|th)?[-/., ]{1,2}(\\d{1,4})`;
const CLOCK = '(\\d{1,4}):([0-5]\\d)(?::([0-5]\\d(?:[.,]\\d+)?))?\\s?([ap]m)?';
const ZONE = '\\s?(?:z|utc|gmt)?(?:([+-])(\\d\\d):?(\\d\\d)?)?(?: [a-z]{3,5}| \\(.{1,60}\\))?';
const MOMENT = new RegExp(`^'?(?:${DATE}(?:$|[t:,@\\s]{1,3}))?(?:${CLOCK}${ZONE})?$`, 'i');

/** As the `date` command writes it: "Thu Jan 15 10:00:00 UTC 2026". */
const YEAR_LAST = /^([a-z]{3} [a-z]{3} +\d\d?) ([\d:]+(?: \S+){0,2}) (\d{4})$/i;

function partsOf(cell: string): RegExpExecArray | null {
  return cell.length > 1 ? MOMENT.exec(cell.replace(YEAR_LAST, '$1 $3 $2')) : null;
}

export function isMoment(cell: string): boolean {
  return partsOf(cell) !== null;
}

export function isClockTime(cell: string): boolean {
  return isMoment(cell) && partsOf(cell)?.[1] === undefined;
}

/** Whether a time is a wall clock's, which jumps when summer time begins and ends. */
export function lacksZone(cell: string): boolean {
  return !/z$|utc|gmt|:.*[+-]\d\d/i.test(cell);
}

/** Seconds from 1970 to the date's midnight, or NaN if it is no date in this order. */
function midnight(parts: string[], order: DateOrder): number {
  const [year, month, day] = ['y', 'm', 'd'].map((part) => parts[order.indexOf(part)]);
  if (!/^(\d\d){1,2}$/.test(year) || day.length > 2) return NaN;
  const index = /^\d/.test(month) ? Number(month) - 1 : MONTHS.indexOf(month.slice(0, 3).toLowerCase());
  const date = new Date(Date.UTC(Number(year) + (Number(year) < 70 ? 2000 : 0), index, Number(day)));
  return date.getUTCMonth() === index ? date.getTime() / 1000 : NaN;
}

/** The column in seconds, a time without a zone being UTC; or the first row that cannot be read in this order. */
function readInOrder(cells: string[], order: DateOrder): Float64Array | number {
  const seconds = new Float64Array(cells.length);
  const dated = !isClockTime(cells[0]);
  for (const [row, cell] of cells.entries()) {
    const match = partsOf(cell);
    if (!match || dated !== (match[1] !== undefined)) return row;
    const [hours = '0', minutes = '0', second = '0', half, sign, zoneHours = '0', zoneMinutes = '0'] = match.slice(4);
    const hour = half ? (Number(hours) % 12) + (/p/i.test(half) ? 12 : 0) : Number(hours);
    const zone = (sign === '-' ? -1 : 1) * (Number(zoneHours) * 60 + Number(zoneMinutes));
    const day = dated ? midnight(match.slice(1, 4), order) : 0;
    if (Number.isNaN(day) || (dated && hour > 24)) return row;
    seconds[row] = day + (hour * 60 + Number(minutes) - zone) * 60 + Number(second.replace(',', '.'));
  }
  return seconds;
}

/** Tries each order on the whole column. Two that fit it and space the rows differently are an error. */
export function readMoments(column: Column, order: DateOrder | undefined): Float64Array {
  const { cells } = column;
  const readings: { order: DateOrder; seconds: Float64Array }[] = [];
  let furthest = 0;
  for (const candidate of order ? [order] : (Object.keys(ORDERS) as DateOrder[])) {
    const seconds = readInOrder(cells, candidate);
    if (typeof seconds === 'number') furthest = Math.max(furthest, seconds);
    else readings.push({ order: candidate, seconds });
  }
  const [first, ...others] = readings;
  if (!first) {
    const like = order ? `with the ${ORDERS[order]}` : 'like 2024-01-31 14:05:00';
    throw damageAt(column, furthest, `is not a time ${like}`);
  }
  for (const { order, seconds } of others) {
    const shift = seconds[0] - first.seconds[0];
    const row = seconds.findIndex((time, row) => Math.abs(time - first.seconds[row] - shift) > 1);
    if (row < 0) continue;
    const choice = `${ORDERS[first.order]} or the ${ORDERS[order]}`;
    throw new Error(`Set the Date order: ${describe(cells[row])} at ${column.place(row)} may have the ${choice}`);
  }
  return first.seconds;
}
