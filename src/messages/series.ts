/** Reading what `arima`, `aging` and `forecast` are given: a value, its time, and arrays of past values. */
import { describe, isRecord, parseNumber } from '../values';
import { isPresentTime, MAX_VALUE, readValue } from './readings';
import { continueAll, parseTime, readTime } from './time';

export const MAX_SERIES_LENGTH = 100_000;

export interface SampleColumns {
  /** In milliseconds, ascending; NaN for a value of a plain array, which is one step after the value before it. */
  times: Float64Array;
  /** NaN for a gap. */
  values: Float64Array;
}

export interface Observation {
  value: number;
  time: number;
  /** The time is the sample's own, and not that of its arrival. */
  stamped: boolean;
}

/** Whether `raw` has no value to record, as in a message that only resets a series or brings its history. */
export function isBlank(raw: unknown, now: number): boolean {
  return raw == null || raw === '' || isPresentTime(parseNumber(raw), now);
}

/** Numbers with `null` or a word for a gap, or `{ timestamp, value }` in any order. */
export function readSeries(raw: unknown, where: string): SampleColumns {
  if (!Array.isArray(raw)) throw new Error(`${where} must be an array, but is ${describe(raw)}`);
  if (raw.length > MAX_SERIES_LENGTH)
    throw new Error(`${where} has ${raw.length} values; the limit is ${MAX_SERIES_LENGTH}`);
  const timed = raw.some(isRecord);
  const times = new Float64Array(raw.length);
  const values = new Float64Array(raw.length);
  let length = 0;
  for (let index = 0; index < raw.length; index++) {
    const item: unknown = raw[index];
    if (!timed) {
      times[length] = NaN;
      values[length++] = readValueOrGap(item, where, index, '');
    } else if (isRecord(item) && 'value' in item) {
      const { timestamp, value } = item;
      times[length] = parseTime(timestamp) ?? readTime(timestamp, `${where}[${index}].timestamp`);
      values[length++] = readValueOrGap(value, where, index, '.value');
    } else if (item != null) {
      throw new Error(`${where}[${index}] must have a timestamp and a value, but is ${describe(item)}`);
    }
  }
  if (raw.length && values.subarray(0, length).every(Number.isNaN)) throw new Error(`${where} has only gaps`);
  continueAll(times.subarray(0, length));
  return inOrder({ times: times.slice(0, length), values: values.slice(0, length) });
}

/** Any word is a gap, since each system has its own for a sensor that is away. */
function readValueOrGap(raw: unknown, where: string, index: number, field: string): number {
  if (typeof raw === 'number' && Math.abs(raw) <= MAX_VALUE) return raw;
  const isGap = raw == null || (['string', 'number'].includes(typeof raw) && parseNumber(raw) === undefined);
  return isGap ? NaN : readValue(raw, `${where}[${index}]${field}`);
}

function inOrder({ times, values }: SampleColumns): SampleColumns {
  if (!times.some((time, at) => time < times[at - 1])) return { times, values };
  const order = [...times.keys()].sort((a, b) => times[a] - times[b]);
  return { times: times.map((_, at) => times[order[at]]), values: values.map((_, at) => values[order[at]]) };
}
