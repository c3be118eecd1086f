/** Reading what `arima`, `aging` and `forecast` are given: a value, its time, and arrays of past values. */
import { describe, isRecord, parseNumber } from '../values';
import type { Message } from './message';
import { isTime } from './time';

export const LONGEST_SERIES = 100_000;
/** Squares and sums of values up to this stay finite. */
const LARGEST_VALUE = 1e100;
/** A value this near to the present time in milliseconds is taken for an inject node's default payload. */
const CLOCK_TOLERANCE_MS = 86_400_000;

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

/** Whether there is nothing in `raw` to record, as in a message that only resets a series or brings its past. */
export function isBlank(raw: unknown, now: number): boolean {
  return raw == null || raw === '' || isPresentTime(parseNumber(raw), now);
}

export function readValue(raw: unknown, where: string, now?: number): number {
  const value = parseNumber(raw);
  if (value === undefined) throw new Error(`${where} must be a number, but is ${describe(raw)}`);
  if (Math.abs(value) > LARGEST_VALUE) throw new Error(`${where} must lie within ±10¹⁰⁰, but is ${value}`);
  if (now !== undefined && isPresentTime(value, now)) {
    throw new Error(`Send a measurement: ${where} is the present time, like an inject node's timestamp`);
  }
  return value;
}

/** The message's own time, or `undefined` if it has none. */
export function stampOf({ timestamp }: Message): number | undefined {
  return timestamp == null ? undefined : readTime(timestamp, 'msg.timestamp');
}

/** Numbers with `null` for gaps, or `{ timestamp, value }` in any order. */
export function readSeries(raw: unknown, where: string): SampleColumns {
  if (!Array.isArray(raw)) throw new Error(`${where} must be an array, but is ${describe(raw)}`);
  if (raw.length > LONGEST_SERIES) throw new Error(`${where} has ${raw.length} values; the limit is ${LONGEST_SERIES}`);
  const timed = raw.some(isRecord);
  const times = new Float64Array(raw.length);
  const values = new Float64Array(raw.length);
  let length = 0;
  for (const [index, item] of (raw as unknown[]).entries()) {
    if (!timed) {
      times[length] = NaN;
      values[length++] = readValueOrGap(item, where, index, '');
    } else if (isRecord(item) && 'value' in item) {
      const { timestamp, value } = item;
      times[length] = isTime(timestamp) ? timestamp : readTime(timestamp, `${where}[${index}].timestamp`);
      values[length++] = readValueOrGap(value, where, index, '.value');
    } else if (item != null) {
      throw new Error(`${where}[${index}] must have a timestamp and a value, but is ${describe(item)}`);
    }
  }
  if (raw.length && values.subarray(0, length).every(Number.isNaN)) throw new Error(`${where} has only gaps`);
  return inOrder({ times: times.slice(0, length), values: values.slice(0, length) });
}

function readValueOrGap(raw: unknown, where: string, index: number, field: string): number {
  if (typeof raw === 'number' && !(Math.abs(raw) > LARGEST_VALUE)) return raw;
  return raw == null ? NaN : readValue(raw, `${where}[${index}]${field}`);
}

function readTime(raw: unknown, where: string): number {
  const isoDate = typeof raw === 'string' && /^\d{4}-\d\d-\d\d/.test(raw);
  // A date from a function node belongs to another realm, so `instanceof` does not know it.
  const isDate = Object.prototype.toString.call(raw) === '[object Date]';
  const time = isoDate ? Date.parse(raw) : isDate ? Number(raw) : parseNumber(raw);
  if (!isTime(time)) throw new Error(`${where} must be in milliseconds or an ISO date, but is ${describe(raw)}`);
  return time;
}

function isPresentTime(value: number | undefined, now: number): boolean {
  return value !== undefined && Math.abs(value - now) <= CLOCK_TOLERANCE_MS;
}

function inOrder({ times, values }: SampleColumns): SampleColumns {
  if (!times.some((time, at) => time < times[at - 1])) return { times, values };
  const order = [...times.keys()].sort((a, b) => times[a] - times[b]);
  return { times: times.map((_, at) => times[order[at]]), values: values.map((_, at) => values[order[at]]) };
}
