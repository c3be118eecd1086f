/** From the values and times of one series to the levels that it plays. */
import { describe, LARGEST } from '../../values';
import type { Load } from '../load/profiles';
import { damageAt, type Column } from './column';
import { checkRows } from './limits';
import { readNumbers, type DecimalMark } from './numbers';
import type { TimedRow } from './times';

/** NaN stands for a gap. */
export type TimedLevel = TimedRow & { level: number };

/** Past this share of rows at times that an earlier block of rows had, the trace holds several series without names. */
const MOST_REPEATED = 0.25;

/** From the first value to the last. */
export function readLevels(values: Column, rows: TimedRow[], mark: DecimalMark): TimedLevel[] {
  const levels = readNumbers(values, mark);
  const wrong = levels.findIndex((level) => level < 0 || level > LARGEST);
  if (wrong >= 0) throw damageAt(values, wrong, 'is not a load from 0 to 10¹²');

  const all = rows.map(({ row, seconds }) => ({ row, seconds, level: levels[row] }));
  const hasValue = ({ level }: TimedLevel): boolean => !Number.isNaN(level);
  if (!all.some(hasValue)) throw new Error(`Set another Column or Series: ${describe(values.name)} has no values here`);
  return all.slice(all.findIndex(hasValue), all.findLastIndex(hasValue) + 1);
}

export function withoutDuplicates(all: TimedLevel[]): TimedLevel[] {
  return all.filter(({ seconds, level }, at) => seconds !== all[at - 1]?.seconds || level !== all[at - 1].level);
}

export function checkOneSeries(all: TimedLevel[], times: Column): void {
  const repeated = all.filter(
    ({ row, seconds }, at) => seconds === all[at - 1]?.seconds && Math.abs(row - all[at - 1].row) > 1,
  );
  if (repeated.length <= MOST_REPEATED * all.length) return;
  throw damageAt(
    times,
    repeated[0].row,
    'has been before, with another value. A trace holds one series, or names them',
  );
}

/** A second without an event has the level 0. */
export function sumEachSecond(events: TimedLevel[]): TimedLevel[] {
  const secondOf = ({ seconds }: TimedLevel): number => Math.floor(seconds) - Math.floor(events[0].seconds);
  const length = secondOf(events.at(-1)!) + 1;
  checkRows(length);
  const sums = Array.from({ length }, (_, row) => ({ row, seconds: row, level: 0 }));
  for (const event of events) sums[secondOf(event)].level += event.level || 0;
  return sums;
}

/**
 * A level holds over a gap. Rows that share a time share the interval up to the next. The last time holds as long as
 * the one before it did, or for `step` seconds if it is the only one.
 */
export function loadOf(all: TimedLevel[], step: number): Load {
  const given = Float64Array.from(all, ({ seconds }) => seconds - all[0].seconds);
  const last = given[given.length - 1];
  const beforeLast = given.findLast((time) => time < last);
  const seconds = last + (beforeLast === undefined ? step : last - beforeLast);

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
