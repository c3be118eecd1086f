/** A column of times in seconds, and the order in which its rows are played. */
import { describe } from '../../values';
import { damageAt, holds, type Column } from './column';
import { isClockTime, lacksZone, readMoments, type DateOrder } from './dates';
import { isNumber, readNumbers, type DecimalMark } from './numbers';

const [MINUTE, HOUR, DAY] = [60, 3600, 86_400];
const SECONDS_IN = { milliseconds: 0.001, seconds: 1, minutes: MINUTE, hours: HOUR, days: DAY, weeks: 7 * DAY };
export type TimeUnit = keyof typeof SECONDS_IN;

const UNIT_WORDS: [TimeUnit, RegExp][] = [
  ['milliseconds', /^(ms|millis\w*)$/],
  ['seconds', /^(s|secs?|seconds?)$/],
  ['minutes', /^(mins?|minutes?)$/],
  ['hours', /^(h|hrs?|hours?)$/],
  ['days', /^days?$/],
  ['weeks', /^weeks?$/],
];

export interface TimeFormat {
  dateOrder?: DateOrder;
  timeUnit?: TimeUnit;
}

export interface TimedRow {
  row: number;
  seconds: number;
}

/** A row that lies this many usual steps from its neighbours, which lie close together, has a mistyped time. */
const STRAY_STEPS = 20;

/** "Hour of day" counts hours, and "requests per minute" nothing: what follows "of" or "per" is left out. */
function wordsOf(heading: string): string[] {
  const spaced = heading.replace(/([a-z])([A-Z])/g, '$1 $2').replaceAll('/', ' per ');
  const words = spaced.toLowerCase().match(/[a-z]+/g) ?? [];
  const end = words.findIndex((word) => ['of', 'per', 'since'].includes(word));
  return end < 0 ? words : words.slice(0, end);
}

function unitOf(heading: string): TimeUnit | undefined {
  return wordsOf(heading).flatMap((word) => UNIT_WORDS.find(([, pattern]) => pattern.test(word))?.[0] ?? [])[0];
}

export function namesTime(heading: string): boolean {
  const [first = ''] = wordsOf(heading);
  return /^(time|date|elapsed|epoch|unix)|^(t|ts|month|year)$/.test(first) || unitOf(first) !== undefined;
}

/** The rows in the order of play, each with its time in seconds. */
export function readTimes(column: Column, mark: DecimalMark, format: TimeFormat): TimedRow[] {
  const numeric = holds(column, isNumber);
  const seconds = numeric ? readCounts(column, mark, format.timeUnit) : readMoments(column, format.dateOrder);
  const entries = Array.from(seconds, (seconds, row) => ({ row, seconds }));
  const steps = (): number[] => entries.slice(1).map((entry, index) => entry.seconds - entries[index].seconds);
  const step = median(steps().filter(Boolean).map(Math.abs));
  const isNewestFirst = steps().reduce((balance, step) => balance + Math.sign(step), 0) < 0;
  if (isNewestFirst) entries.reverse();

  const clockOnly = !numeric && isClockTime(column.cells[0]);
  if (clockOnly) removeJumps(entries, (jump) => (jump < -DAY / 2 ? DAY : 0));
  else if (!numeric && lacksZone(column.cells[0])) removeJumps(entries, (jump, at) => summerTimeShift(jump, at, step));

  // Dates may come in any order. Disorder in other times more likely means a wrong column.
  const dated = numeric ? seconds[0] > 1e9 : !clockOnly;
  const turn = dated ? -1 : steps().findIndex((step) => step < 0);
  if (turn >= 0) throw damageAt(column, entries[turn + 1].row, 'is out of order');

  const sorted = entries.toSorted((a, b) => a.seconds - b.seconds);
  const stray = dated ? (findStray(entries, step) ?? findRemote(sorted, step)) : undefined;
  if (stray) throw damageAt(column, stray.row, 'is far from the times around it');
  return sorted;
}

function readCounts(column: Column, mark: DecimalMark, given: TimeUnit | undefined): Float64Array {
  const counts = readNumbers(column, mark);
  const missing = counts.findIndex(Number.isNaN);
  if (missing >= 0) throw damageAt(column, missing, 'is not a time');
  const unit = given ?? unitOf(column.heading);
  const scale = unit ? SECONDS_IN[unit] : scaleBySize(column, counts);
  return counts.map((count) => count * scale);
}

/** Numbers are seconds, unless only milli-, micro- or nanoseconds since 1970 can be so large. */
function scaleBySize({ heading, cells, place }: Column, [first, second]: Float64Array): number {
  const question = (doubt: string): Error =>
    new Error(`Set the Time unit: ${describe(cells[0])} at ${place(0)} ${doubt}`);
  if (/day|month|year/i.test(heading) && first < 1e9) throw question(`under ${describe(heading)} may not be seconds`);
  if (first > 30_000 && first < 60_000 && Math.abs(second - first) <= 1) {
    throw question("may be seconds or a spreadsheet's count of days");
  }
  if (/^(19|20)\d\d(0\d|1[0-2])[0-3]\d(\d{4}|\d{6})?$/.test(cells[0])) {
    throw question('may be a date, which should be written like 2024-01-31 14:05:00');
  }
  return first > 1e17 ? 1e-9 : first > 1e14 ? 1e-6 : first > 1e11 ? 1e-3 : 1;
}

/** Moves each time by all that `shiftOf` has made of the jumps up to it. */
function removeJumps(entries: TimedRow[], shiftOf: (jump: number, at: number) => number): void {
  let previous = entries[0].seconds;
  let shift = 0;
  for (const entry of entries) {
    shift += shiftOf(entry.seconds - previous, entry.seconds);
    previous = entry.seconds;
    entry.seconds += shift;
  }
}

/** Clocks change by an hour, early on a Sunday in spring or autumn. Such a jump is one usual step, give or take the hour. */
function summerTimeShift(jump: number, at: number, step: number): number {
  const shift = jump <= 0 ? HOUR : -HOUR;
  if (Math.abs(jump + shift - step) > Math.min(step, HOUR) / 2) return 0;
  const date = new Date(at * 1000);
  const isSeason = [2, 3, 8, 9, 10].includes(date.getUTCMonth());
  return isSeason && date.getUTCDay() === 0 && date.getUTCHours() <= 4 ? shift : 0;
}

/** A row far out of line between two that follow each other. */
function findStray(entries: TimedRow[], step: number): TimedRow | undefined {
  const far = Math.max(STRAY_STEPS * step, 10 * MINUTE);
  return entries.find(({ seconds }, index) => {
    const [before, after] = [entries[index - 1]?.seconds, entries[index + 1]?.seconds];
    return after >= before && after - before <= 3 * step && Math.abs(seconds - before) > far;
  });
}

/** The nearest of the fewer rows beyond a gap of weeks that is longer than all the rest of the trace. */
function findRemote(sorted: TimedRow[], step: number): TimedRow | undefined {
  const span = sorted.at(-1)!.seconds - sorted[0].seconds;
  const longest = Math.max(span / 2, 20 * DAY, STRAY_STEPS * step);
  const beyond = sorted.findIndex(({ seconds }, index) => seconds - sorted[index - 1]?.seconds > longest);
  if (beyond < 0) return undefined;
  return beyond >= sorted.length / 2 ? sorted[beyond] : sorted[beyond - 1];
}

function median(values: number[]): number {
  return Float64Array.from(values).sort()[(values.length - 1) >> 1] ?? 0;
}
